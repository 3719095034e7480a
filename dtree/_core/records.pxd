# The records that pass between NumPy and the kernels. `problem.pyx` derives their dtypes.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


# A presorted index is an attribute list, as in SPRINT. Each entry is a row's position in its node
# under three flags, so that a scan never reads X. A sparse cell is such an entry, with
# ``2 * column + (value > 0)`` in its upper half.
cdef extern from *:
    const uint32_t NEW_VALUE "0x80000000u"  # the value differs from that of the entry before
    const uint32_t LABEL_BIT "0x40000000u"  # the class, in a node that has two
    const uint32_t IS_MISSING "0x20000000u"  # such entries come last
    const uint32_t POSITION "0x1fffffffu"

cdef enum:
    LABEL_SHIFT = 30

# A scan names the value on either side of a cut by the position of a row that has it, or by one
# of these.
cdef enum:
    AT_MISSING = -1
    AT_ZERO = -2  # the implicit zeros of a sparse column
    AT_THRESHOLD = -3  # the cut was placed among other rows, and only its threshold holds here
    AT_BIN = -4  # AT_BIN - b stands for bin b


cdef struct Node:
    int64_t start  # in the batch's arrays, or -1 if the node has no rows there
    int64_t count
    int64_t first_position  # if this is only a part of a node, that of its first row in the whole
    int64_t index_start  # of its first presorted index, or -1 if it has none
    int64_t index_stride
    int64_t cell_start
    int64_t cell_count
    int64_t histogram_start  # in the stored histograms, or -1 if it has none there
    int64_t id
    uint64_t seed
    double weight
    double impurity
    double missing_share  # the part that it got of each fractional instance
    double lower  # monotonic constraints bound the node's value
    double upper
    # The statistics follow. They are the weight of each class, or else each output's leaf value
    # and then each output's weighted sum of deviations from it.


cdef struct Split:
    double gain  # the fall in weight x impurity
    double score  # the gain less any penalty; -inf if there is no split
    double peak  # the best score among the columns searched, with which `score` ties
    double floor  # the lowest score that ties with `peak`
    double low  # the values on either side of the cut, once `place_threshold` has run
    double high
    double threshold
    double split_info
    int64_t n_cuts
    int64_t category_start
    int64_t term_start
    int32_t low_at  # the scan's names for `low` and `high`
    int32_t high_at
    int32_t has_branches  # whether the search has already noted each row's branch
    int32_t feature
    int32_t missing_branch
    int32_t n_children
    int32_t n_categories
    int32_t n_terms


cdef inline double* stats_of(const Node* node) noexcept nogil:
    return <double*> (node + 1)
