"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# DTREE_CHECKED=1 builds with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer.
CHECKED = os.environ.get("DTREE_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []

# Fused multiply-adds would round differently from one processor to the next.
if sys.platform == "win32":
    FLAGS = ["/O2", "/fp:precise"]
else:
    FLAGS = ["-ffp-contract=off", *(["-O1", "-g", *SANITIZERS] if CHECKED else ["-O3", "-g0"])]

extensions = [
    Extension(
        f"dtree._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
        extra_link_args=SANITIZERS,
    )
    for source in sorted(Path("dtree/_core").glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
