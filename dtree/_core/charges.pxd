# What a split into two sets of levels pays for its freedom, when columns compete.

from libc.math cimport log

from dtree._core.batch cimport ABSOLUTE_ERROR, ENTROPY, GINI
from dtree._core.criteria cimport Criterion, cut_gain, larger, set_whole
from dtree._core.search cimport Search


cdef inline double chance_gain(const Search* s, double impurity) noexcept nogil:
    """The gain that one more degree of freedom brings, per unit of row weight, from noise.

    Two sets of levels differ in one direction only, however many classes there are.
    """
    cdef double widest = 0, share
    cdef Py_ssize_t k
    if s.criterion.kind == ENTROPY:
        return 0.5 / log(2.0)
    if s.criterion.kind == ABSOLUTE_ERROR:  # between Laplace noise, 0.5, and normal noise, 0.79
        return 0.65 * impurity
    if s.criterion.kind != GINI:
        return impurity
    for k in range(s.criterion.n_slots):
        share = s.node.sums[k] / s.node.weight
        widest = larger(widest, 2 * share * (1 - share))
    return widest


cdef inline double subset_charge(
    const Search* s, Py_ssize_t n_levels, double impurity
) noexcept nogil:
    # Noise alone earns about 0.64 chance gains a level, but a split on it also wastes rows.
    return 3 * (n_levels - 2) * chance_gain(s, impurity) * s.row_weight


cdef inline double unexplained_share(
    const Search* s, Py_ssize_t n_taken, Py_ssize_t n_levels
) noexcept nogil:
    """For `s.left`, a few levels' classes: the part of its gain that picking them cannot explain.

    This weighs the split's information against that needed to name the levels. Gini itself would
    overrate small levels of a rare class.
    """
    cdef Criterion entropy = s.criterion
    entropy.kind, entropy.scale, entropy.loss = ENTROPY, 1.0 / entropy.n_outputs, 1e308
    set_whole(&entropy, s.node)
    cdef double row_weight = larger(s.row_weight, s.left.weight / s.left.count)
    cdef double nats = cut_gain(&entropy, s.left.sums, s.left.weight) / row_weight
    cdef double naming = n_taken * (1 + log(<double> n_levels / n_taken))
    return 1 - 2 * naming / nats if nats > 0 else 0
