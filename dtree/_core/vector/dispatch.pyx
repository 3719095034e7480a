"""The build of the hot loops that this processor runs."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from dtree._core.vector.lanes cimport rate_lanes
from dtree._core.vector.loops cimport compiled_loops

cdef extern from *:
    """
    #if !defined(DTREE_HAS_AVX2_MODULE)
    #define dtree_runs_avx2() 0
    #elif defined(_MSC_VER)
    #include <windows.h>
    #define dtree_runs_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #else
    #define dtree_runs_avx2() __builtin_cpu_supports("avx2")
    #endif
    """
    bint runs_avx2 "dtree_runs_avx2"()


def use_avx2(bint wanted):
    """Use the AVX2 build, if it is wanted and the processor runs it. Return whether it is used."""
    global loops
    if wanted and runs_avx2():
        from dtree._core.vector.avx2 import capsule
        loops = (<Loops*> PyCapsule_GetPointer(capsule, NULL))[0]
        return True
    loops = compiled_loops(rate_lanes)
    return False


use_avx2(True)
