"""Fits a linear function of a design's columns: ridge regression, or a support vector machine."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from dtree._core.oblique.algebra cimport add_scaled, add_squares, dot, factorise, invert, solve
from dtree._core.numbers cimport larger, smaller
from dtree._core.oblique.design cimport TIE

cdef enum:
    MAX_STEPS = 20
    MAX_LINE_SEARCHES = 8

cdef double DROPPED = 1e100  # the ridge that holds a weight at zero
cdef double INTERCEPT_RIDGE = 1e-3  # as a part of the other ridges
cdef double LASSO_SHARE = 0.9
cdef double RAMP = 3  # A row this many margins on the wrong side is given up.
# Newton's method stops once a step is under 5% of the weights, because the next would be tiny.
cdef double CONVERGED = 0.05 ** 2


@cython.final
cdef class Solver:
    """Minimises ``sum(cost * loss) + sum(ridge * weight ** 2)`` over the weights.

    A row's decision value is its cells times the weights. In regression the loss is the squared
    error. For classes it is the Huberised hinge of ``slack = 1 - label * decision value``: 0 up to
    a slack of 0, its square up to 1, then ``2 * slack - 1``, which bounds what an outlier can do.
    """

    def __init__(self, Design design):
        cdef Py_ssize_t n = design.max_rows, width = design.max_width
        self.design, self.is_hinge = design, design.has_classes
        self.labels, self.costs = design.allocate(n), design.allocate(n)
        self.decision_values, self.changes = design.allocate(n), design.allocate(n)
        self.gram_factors, self.right_factors = design.allocate(n), design.allocate(n)
        self.ridges, self.weights = design.allocate(width), design.allocate(width)
        self.right_side, self.step = design.allocate(width), design.allocate(width)
        self.gram, self.factor = design.allocate(width * width), design.allocate(width * width)
        self.inverse = design.allocate(width * width)

    cdef void reset(self, double ridge) noexcept nogil:
        """Start again from weights of zero."""
        cdef Py_ssize_t width = self.design.width, j
        for j in range(width):
            self.ridges[j], self.weights[j], self.right_side[j] = ridge, 0, 0
        self.ridges[0] *= INTERCEPT_RIDGE
        memset(self.gram, 0, 8 * width * width)
        for j in range(self.design.n_rows):
            self.decision_values[j] = self.gram_factors[j] = self.right_factors[j] = 0

    cdef void update_decision_values(self) noexcept nogil:
        self.design.project(self.weights, self.decision_values)

    cdef bint update_equations(self) noexcept nogil:
        """Update the equations for rows now on another piece of the loss; return whether any is."""
        cdef Py_ssize_t width = self.design.width, i
        cdef const double* cells = self.design.cells
        cdef double slack, gram_factor, right_factor, change
        cdef bint has_changed = False
        for i in range(self.design.n_rows):
            gram_factor, right_factor = self.costs[i], self.costs[i] * self.labels[i]
            if self.is_hinge:
                slack = 1 - self.labels[i] * self.decision_values[i]
                gram_factor *= (slack > 0) & (slack <= 1)
                right_factor *= slack > 0
            self.changes[i] = gram_factor - self.gram_factors[i]
            change = right_factor - self.right_factors[i]
            if change != 0:
                add_scaled(self.right_side, change, cells + i * width, width)
            has_changed |= (self.changes[i] != 0) | (change != 0)
            self.gram_factors[i], self.right_factors[i] = gram_factor, right_factor
        add_squares(self.gram, cells, self.changes, self.design.n_rows, width)
        return has_changed

    cdef double step_length(self) noexcept nogil:
        """Return about the best multiple of `step`, by a safeguarded Newton line search.

        A whole step moves the decision values by `changes`.
        """
        cdef double length = 1, too_short = 0, too_long = INFINITY
        cdef double slope, curvature, slack, rate, move
        cdef Py_ssize_t i, _
        for _ in range(MAX_LINE_SEARCHES):
            slope = curvature = 0
            for i in range(self.design.width):
                slope += self.ridges[i] * self.step[i] * (self.weights[i] + length * self.step[i])
                curvature += self.ridges[i] * self.step[i] * self.step[i]
            for i in range(self.design.n_rows):
                rate = self.labels[i] * self.changes[i]
                slack = 1 - self.labels[i] * self.decision_values[i] - length * rate
                slope -= self.costs[i] * rate * smaller(larger(slack, 0), 1)
                curvature += self.costs[i] * rate * rate * ((slack > 0) & (slack <= 1))
            move = -slope / curvature
            if not fabs(move) > 0.05 * length:
                break
            if move > 0:
                too_short = length
            else:
                too_long = length
            length += move
            if not too_short < length < too_long:
                length = too_short + (too_long - too_short) / 4
        return length

    cdef void fit(self) noexcept nogil:
        """Run Newton's method from the present weights, until they hardly change."""
        cdef Py_ssize_t width = self.design.width, j, _
        cdef double length = 0, size
        for _ in range(MAX_STEPS):
            if not self.update_equations() and length == 1:
                break
            factorise(self.gram, self.ridges, self.factor, width)
            memcpy(self.step, self.right_side, 8 * width)
            solve(self.factor, self.step, width)
            for j in range(width):
                self.step[j] = 0 if self.ridges[j] == DROPPED else self.step[j] - self.weights[j]
            self.design.project(self.step, self.changes)
            length = self.step_length() if self.is_hinge else 1
            add_scaled(self.weights, length, self.step, width)
            add_scaled(self.decision_values, length, self.changes, self.design.n_rows)
            size = dot(self.weights, self.weights, width)
            if dot(self.step, self.step, width) < CONVERGED * size:
                break

    cdef double noise(self) noexcept nogil:
        """Return about how much a useless term lowers the loss: the residual variance."""
        cdef double squares = 0, weight = 0, slack
        cdef Py_ssize_t i
        for i in range(self.design.n_rows):
            slack = fabs(self.labels[i] - self.decision_values[i])
            if self.is_hinge:
                slack = smaller(slack, 1) * (self.right_factors[i] != 0)
            squares += self.costs[i] * slack * slack
            weight += self.gram_factors[i]
        return squares / larger(weight, 1)

    cdef void discount_outliers(self) noexcept nogil:
        """Lower the costs of rows on the wrong side, which is a step towards the ramp loss."""
        cdef double margin
        cdef Py_ssize_t i
        for i in range(self.design.n_rows):
            margin = self.labels[i] * self.decision_values[i]
            self.costs[i] *= smaller(larger(1 + margin / RAMP, 0), 1)

    cdef void reweight_ridges(self) noexcept nogil:
        """Fit again with smaller ridges on larger weights, which is a step towards the lasso."""
        cdef Py_ssize_t n = self.design.width - 1, j
        cdef double typical = sqrt(dot(self.weights + 1, self.weights + 1, n) / n)
        if typical > 0:
            for j in range(1, n + 1):
                self.ridges[j] /= 1 - LASSO_SHARE + LASSO_SHARE * fabs(self.weights[j]) / typical
            self.fit()

    cdef void drop_terms(self, Py_ssize_t max_terms, double least_rise) noexcept nogil:
        """Eliminate terms backwards, while there are too many or the loss hardly rises.

        The inverse Hessian gives each term's rise and the other weights without it.
        """
        cdef Py_ssize_t width = self.design.width, n_terms = width - 1, weakest, j
        cdef double* inverse = self.inverse
        cdef double* line
        cdef double rise, lowest, rounding = TIE * TIE * self.design.total
        invert(self.factor, inverse, width)
        while n_terms > 1:
            lowest, weakest = INFINITY, 0
            for j in range(width - 1, 0, -1):
                if self.ridges[j] != DROPPED:
                    rise = self.weights[j] * self.weights[j] / inverse[j * width + j]
                    if weakest == 0 or rise < lowest * (1 - TIE) - rounding:
                        lowest, weakest = rise, j
            if n_terms <= max_terms and lowest > least_rise + rounding:
                break
            line = inverse + weakest * width
            add_scaled(self.weights, -self.weights[weakest] / line[weakest], line, width)
            self.ridges[weakest] = DROPPED
            for j in range(width):
                if self.ridges[j] == DROPPED:
                    self.weights[j] = 0
                else:
                    add_scaled(inverse + j * width, -line[j] / line[weakest], line, width)
            n_terms -= 1
        if 1 < n_terms < width - 1:
            self.update_decision_values()
            self.fit()
