"""Half the Poisson deviance, whose leaves predict a positive mean."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memset

from dtree._core.numbers cimport larger, smaller
from dtree._core.objective.base cimport (
    LANES, Branches, Moments, Objective, Parent, add_moments, move_to_means
)
from dtree._core.objective.divergence cimport divergence_bound


cdef inline double half_deviance(double amount, double expected, double excess) noexcept nogil:
    """The terms cancel where the excess is small, so a series takes over there."""
    cdef double ratio
    if fabs(excess) < 1e-3 * expected:
        ratio = excess / expected
        return excess * ratio * (1 / 2.0 - ratio * (1 / 6.0 - ratio * (1 / 12.0 - ratio / 20)))
    return (amount * log(amount / expected) if amount > 0 and expected > 0 else 0) - excess


cdef class Poisson(Objective):
    def __init__(self):
        self.name, self.needs_counts = "poisson", True

    cdef double row_loss(self, double target, double centre) noexcept nogil:
        if centre == 0 and target > 0:
            return INFINITY
        return half_deviance(target, centre, target - centre)

    cdef double shifted_loss(self, double centre, double shift) noexcept nogil:
        return half_deviance(centre + shift, centre, shift)

    cdef void fit_leaves(self, const Branches* rows, Moments* moments) noexcept nogil:
        cdef double lanes[LANES][2]
        cdef double target, loss
        cdef Py_ssize_t side, i
        memset(lanes, 0, sizeof(lanes))
        moments[0].centre = moments[1].centre = 0  # a mean far below one target must not cancel
        move_to_means(rows, moments)
        move_to_means(rows, moments)
        add_moments(rows, moments, False)
        for i in range(rows.n):
            side, target = rows.branches[i], rows.targets[i * rows.stride]
            loss = moments[side].centre
            if target > 0:
                loss = half_deviance(target, loss, target - loss) if loss else INFINITY
            lanes[i & (LANES - 1)][side] += loss if rows.weights == NULL else loss * rows.weights[i]
        for i in range(2 * LANES):
            moments[i & 1].loss += lanes[i >> 1][i & 1]

    cdef double gain(self, const Parent* parent, const double* sums, double weight) noexcept nogil:
        # Each side needs a positive target. Any smaller amount than one row's is rounding residue.
        cdef double whole, left, least
        cdef Py_ssize_t k
        for k in range(parent.n_sums if parent.least_amount else 0):
            whole = parent.centres[k] * parent.whole.weight + parent.whole.sums[k]
            left = parent.centres[k] * weight + sums[k]
            least = larger(parent.least_amount / 2, 1e-12 * whole)
            if whole > 0 and not least < left < whole - least:
                return -INFINITY
        return Objective.gain(self, parent, sums, weight)

    cdef double rounding_scale(self, const Parent* parent) noexcept nogil:
        # Rounding in the sums moves the gain less, the closer the targets lie.
        cdef double amount = 0
        cdef Py_ssize_t k
        for k in range(parent.n_sums):
            amount += parent.centres[k] * parent.whole.weight
        return smaller(amount, sqrt(amount * parent.whole.count * parent.loss))

    cdef double bound_coefficient(self, const Parent* parent) noexcept nogil:
        return 1 / parent.centres[0]  # the chi-square statistic bounds the divergence

    cdef double upper_bound(
        self, const Parent* parent, const double* over, const double* under, double first,
        double last,
    ) noexcept nogil:
        cdef double total = 0, right = parent.whole.weight - last, mean
        cdef Py_ssize_t k
        for k in range(parent.n_sums):
            mean = parent.centres[k]
            if mean > 0:
                total += divergence_bound(over[k], under[k], mean * first, mean * right)
        return total * parent.per_output
