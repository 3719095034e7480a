# The only copy of each criterion's formulas.
#
# A set of rows is a weight and one sum per slot: the weight of a class, or the weighted sum of an
# output. Gini is squared error on class indicators, so the two share everything.

from libc.math cimport fabs, log, log2
from libc.stdint cimport int64_t

from dtree._core.batch cimport ENTROPY, GINI, POISSON, SQUARED_ERROR


cdef struct Tally:
    int64_t count
    double weight
    double* sums


cdef struct Criterion:
    int kind
    Py_ssize_t n_outputs
    Py_ssize_t n_slots
    double scale  # from scores to weight x impurity
    const double* xlogx  # x log x for whole numbers
    double n_xlogx  # 0 if weights may be fractional
    Tally whole  # the rows that are being divided
    double per_weight  # 1 / whole.weight
    double whole_score
    double loss  # of the node: rounding must not make a gain exceed it


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double xlogx(const Criterion* c, double x) noexcept nogil:
    if x < c.n_xlogx:
        return c.xlogx[<Py_ssize_t> x] if x > 0 else 0
    return x * log(x) if x > 0 else 0


cdef inline double class_impurity(int kind, double share) noexcept nogil:
    """One class's part of a node's impurity."""
    return share * (1 - share) if kind == GINI else -share * log2(share)


cdef inline double poisson_loss(double amount, double expected) noexcept nogil:
    """Half the deviance. Near zero its terms cancel, so a series takes over."""
    cdef double excess = amount - expected, ratio
    if fabs(excess) < 1e-3 * expected:
        ratio = excess / expected
        return excess * ratio * (1 / 2.0 - ratio * (1 / 6.0 - ratio * (1 / 12.0 - ratio / 20)))
    return (amount * log(amount / expected) if amount > 0 else 0) - excess


cdef inline double row_loss(int kind, double target, double centre) noexcept nogil:
    """One row's part of a regression node's impurity."""
    if kind == SQUARED_ERROR:
        return (target - centre) * (target - centre)
    if kind == POISSON:
        return poisson_loss(target, centre)
    return fabs(target - centre)


cdef inline double branch_score(
    const Criterion* c, const double* sums, double weight, bint complement
) noexcept nogil:
    """Score a branch of the given weight, which has `sums` or else all that `sums` leaves."""
    cdef double score = 0, amount, expected, share = weight * c.per_weight
    cdef Py_ssize_t k
    if not weight > 0:
        return 0
    for k in range(c.n_slots):
        amount = c.whole.sums[k] - sums[k] if complement else sums[k]
        expected = c.whole.sums[k] * share
        if c.kind == ENTROPY:
            score += xlogx(c, amount)
        elif c.kind != POISSON:
            score += (amount - expected) * (amount - expected)
        else:
            score += poisson_loss(amount, expected)
    if c.kind == ENTROPY:
        return score - c.n_outputs * xlogx(c, weight)
    return score if c.kind == POISSON else score / weight


cdef inline double gain_of_scores(const Criterion* c, double scores) noexcept nogil:
    """The fall in weight x impurity, from the sum of the branches' scores."""
    return smaller(larger(c.scale * (scores - c.whole_score), 0), c.loss)


cdef inline double cut_gain(const Criterion* c, const double* sums, double weight) noexcept nogil:
    return gain_of_scores(
        c,
        branch_score(c, sums, weight, False)
        + branch_score(c, sums, c.whole.weight - weight, True),
    )


cdef inline void set_whole(Criterion* c, Tally whole) noexcept nogil:
    c.whole = whole
    c.per_weight = 1 / whole.weight
    c.whole_score = branch_score(c, whole.sums, whole.weight, False) if c.kind == ENTROPY else 0


cdef inline double flatness(const Criterion* c) noexcept nogil:
    """For two classes or one target: f with gain x f x W_left x W_right <= deviation ** 2.

    The deviation is the last slot's left sum less its expected value. For the logarithmic
    criteria this is the chi-square bound on the divergence; for the others it is an equality.
    """
    cdef double mean = c.whole.sums[c.n_slots - 1] * c.per_weight
    cdef double spread = 1.0 / c.n_slots
    if c.kind == ENTROPY:
        spread = larger(mean * (1 - mean), 0)
    elif c.kind == POISSON:
        spread = mean
    return spread * c.per_weight / c.scale


cdef inline double gain_ceiling(
    const Criterion* c, const double* lows, const double* highs, double first, double last
) noexcept nogil:
    """Bound the gain of all cuts with a left weight in [first, last] and sums in [lows, highs]."""
    cdef double total = 0, mean, over, under, left, right
    cdef double least_right = c.whole.weight - last
    cdef Py_ssize_t k
    if not (first > 0 and least_right > 0):
        return 1e308
    for k in range(c.n_slots):
        mean = c.whole.sums[k] * c.per_weight
        over = larger(highs[k] - mean * first, 0)
        under = larger(mean * last - lows[k], 0)
        if c.kind != ENTROPY and c.kind != POISSON:
            total += larger(over, under) * larger(over, under)
        elif mean > 0:
            # a log(a / e) - a + e <= (a - e) ** 2 / (e + min(a, e)), which needs no logarithm.
            left, right = mean * first, mean * least_right
            total += larger(
                over * over * (0.5 / left + 1 / (right + larger(right - over, 0))),
                under * under * (0.5 / right + 1 / (left + larger(left - under, 0))),
            )
    if c.kind == ENTROPY or c.kind == POISSON:
        return c.scale * total
    return c.scale * total * c.whole.weight / smaller(
        first * (c.whole.weight - first), last * least_right
    )


# Running scores for one output of many classes, updated in O(1) as a row crosses the cut.

cdef struct Running:
    double left  # Gini: the sum of squared class weights. Entropy: the sum of `terms`.
    double right
    double whole
    double* terms


cdef inline Running start_running(
    const Criterion* c, const double* sums, double* terms
) noexcept nogil:
    cdef Running running = Running(0, 0, 0, terms)
    cdef double rest
    cdef Py_ssize_t k
    for k in range(c.n_slots):
        rest = c.whole.sums[k] - sums[k]
        if c.kind == ENTROPY:
            terms[k] = xlogx(c, sums[k]) + xlogx(c, rest)
            running.left += terms[k]
        else:
            running.left += sums[k] * sums[k]
            running.right += rest * rest
            running.whole += c.whole.sums[k] * c.whole.sums[k]
    running.whole = c.whole_score if c.kind == ENTROPY else running.whole * c.per_weight
    return running


cdef inline void update_running(
    const Criterion* c, Running* running, Py_ssize_t k, double before, double weight
) noexcept nogil:
    cdef double rest = c.whole.sums[k] - before, term
    if c.kind == ENTROPY:
        term = xlogx(c, before + weight) + xlogx(c, rest - weight)
        running.left += term - running.terms[k]
        running.terms[k] = term
    else:
        running.left += weight * (2 * before + weight)
        running.right -= weight * (2 * rest - weight)


cdef inline bint running_reaches(
    const Criterion* c, const Running* running, double weight, double score
) noexcept nogil:
    """Whether the gain, in units of the scores, is at least `score`, rounding aside."""
    cdef double rest = c.whole.weight - weight
    if c.kind == ENTROPY:
        return running.left - xlogx(c, weight) - xlogx(c, rest) >= score + running.whole
    return running.left * rest + running.right * weight >= (score + running.whole) * weight * rest
