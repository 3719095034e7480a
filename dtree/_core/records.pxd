# The records that pass between NumPy and the kernels. `batch.pyx` has their dtypes.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


# An entry of a sorted list is a row's position in its node under three flags, so that a scan
# never reads X. A sparse cell is an entry under ``2 * column + (value > 0)`` in the upper half.
cdef extern from *:
    const uint32_t NEW_VALUE "0x80000000u"  # differs from the entry before
    const uint32_t LABEL_BIT "0x40000000u"  # the class, in a node that has two
    const uint32_t IS_MISSING "0x20000000u"  # such entries come last
    const uint32_t POSITION "0x1fffffffu"


cdef enum:
    LABEL_SHIFT = 30

cdef enum:  # what Split.low and Split.high hold until the split is applied
    HOLDS_VALUES, HOLDS_CODES, HOLDS_POSITIONS

cdef enum:  # stand-ins for a position or code
    AT_ZERO = -1  # the values that a sparse column leaves out
    AT_MISSING = -2


cdef struct Node:
    int64_t start  # in the batch's per-row arrays; -1 if it has none there
    int64_t count
    int64_t list_start  # in each sorted list
    int64_t cell_start
    int64_t cell_count
    int64_t sums_start  # in the batch's histograms, if it has any
    int64_t id
    uint64_t seed
    double weight
    double square_weight  # the sum of squares, where subsets of levels are charged; else 0
    double impurity
    double blend_share  # the part of each blended row that the node got
    double lower  # bounds on the value, from monotonic constraints
    double upper
    # The statistics follow: the weight of each class, or each output's centre and then each
    # output's weighted sum of deviations from it.


cdef struct Split:
    double gain  # the fall in weight x impurity
    double score  # the gain less any charge; -inf if there is no split
    double peak  # the best score among the columns searched, which `score` ties with
    double floor  # the lowest score that ties with `peak`
    double low  # the neighbours of the cut
    double high
    double threshold
    double split_info
    int64_t n_cuts
    int64_t level_start
    int64_t term_start
    int32_t feature
    int32_t missing_branch
    int32_t n_children
    int32_t n_levels
    int32_t n_terms
    int32_t holds


cdef inline double* stats_of(const Node* node) noexcept nogil:
    return <double*> (node + 1)


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)
