"""Ridge regression on a design, or its one-sided form: a support vector machine."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from dtree._core.algebra cimport add_scaled, add_squares, dot, factorise, solve, whiten
from dtree._core.criteria cimport larger, smaller

cdef double DROPPED = 1e100  # the ridge that holds a weight at zero
cdef double TIE = 1e-7


@cython.final
cdef class Plane:
    """Minimises ``sum(cost * (goal - height) ** 2) + sum(ridge * weight ** 2)``.

    With `has_margin`, goals are -1 or 1 and a row beyond its goal costs nothing.
    """

    def __init__(self, Design design, Py_ssize_t max_rows):
        cdef Py_ssize_t width = design.max_width
        self.design, self.has_margin = design, design.task.has_classes
        self.goals, self.costs = <double*> design.room(max_rows), <double*> design.room(max_rows)
        self.heights, self.honest = <double*> design.room(max_rows), <double*> design.room(max_rows)
        self.counted = <double*> design.room(max_rows)
        self.changes = <double*> design.room(max_rows)
        self.ridges, self.weights = <double*> design.room(width), <double*> design.room(width)
        self.moments, self.step = <double*> design.room(width), <double*> design.room(width)
        self.gram = <double*> design.room(width * width)
        self.factor = <double*> design.room(width * width)
        self.inverse = <double*> design.room(width * width)

    cdef void reset(self, double ridge) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.design.width):
            self.ridges[j], self.weights[j] = ridge, 0
        self.ridges[0] = ridge * 1e-3
        memset(self.heights, 0, 8 * self.design.n_rows)
        self.forget_rows()

    cdef void forget_rows(self) noexcept nogil:
        """Call this when the goals or costs have changed."""
        memset(self.counted, 0, 8 * self.design.n_rows)
        memset(self.gram, 0, 8 * self.design.width * self.design.width)
        memset(self.moments, 0, 8 * self.design.width)

    cdef void place(self) noexcept nogil:
        """Set the heights from the weights."""
        cdef Py_ssize_t width = self.design.width, i
        for i in range(self.design.n_rows):
            self.heights[i] = dot(self.design.cells + i * width, self.weights, width)

    cdef Py_ssize_t count_rows(self) noexcept nogil:
        """Make the normal equations those of the rows short of their goal; count the changes."""
        cdef Py_ssize_t width = self.design.width, n_changes = 0, i
        cdef const double* cells = self.design.cells
        cdef double cost
        for i in range(self.design.n_rows):
            cost = self.costs[i] * (not self.has_margin or self.goals[i] * self.heights[i] < 1)
            self.changes[i], self.counted[i] = cost - self.counted[i], cost
            if self.changes[i] != 0:
                n_changes += 1
                add_scaled(self.moments, self.changes[i] * self.goals[i], cells + i * width, width)
        add_squares(self.gram, cells, self.changes, self.design.n_rows, width)
        return n_changes

    cdef double step_length(self) noexcept nogil:
        """The best multiple of `step`, which moves the heights by `changes`."""
        cdef double length = 1, slope, curve, gap, pull, before
        cdef Py_ssize_t i, _
        for _ in range(4):
            slope = curve = 0
            for i in range(self.design.width):
                slope += self.ridges[i] * self.step[i] * (self.weights[i] + length * self.step[i])
                curve += self.ridges[i] * self.step[i] * self.step[i]
            for i in range(self.design.n_rows):
                gap = self.heights[i] + length * self.changes[i] - self.goals[i]
                pull = self.costs[i] * self.changes[i] * (gap * self.goals[i] < 0)
                slope += pull * gap
                curve += pull * self.changes[i]
            if not curve > 0:
                break
            before, length = length, larger(length - slope / curve, length / 8)
            if fabs(length - before) < 0.02 * length:
                break
        return length

    cdef void fit(self, int max_steps) noexcept nogil:
        """Newton's method, from the present weights. It ends once the same rows count twice."""
        cdef Py_ssize_t width = self.design.width, n_rows = self.design.n_rows, i, turn
        cdef double length = 0
        for turn in range(max_steps):
            if self.count_rows() == 0 and turn:
                break
            factorise(self.gram, self.ridges, self.factor, width)
            memcpy(self.step, self.moments, 8 * width)
            solve(self.factor, self.step, width)
            for i in range(width):
                self.step[i] = 0 if self.ridges[i] == DROPPED else self.step[i] - self.weights[i]
            for i in range(n_rows):
                self.changes[i] = dot(self.design.cells + i * width, self.step, width)
            length = self.step_length() if self.has_margin else 1
            add_scaled(self.weights, length, self.step, width)
            add_scaled(self.heights, length, self.changes, n_rows)

    cdef double leave_out(self) noexcept nogil:
        """Set `honest` to each row's height had one case of it been left out; return the freedom."""
        cdef Py_ssize_t width = self.design.width, i
        cdef double leverage, freedom = 0
        for i in range(self.design.n_rows):
            self.honest[i] = self.heights[i]
            if self.counted[i] > 0:
                memcpy(self.step, self.design.cells + i * width, 8 * width)
                whiten(self.factor, self.step, width)
                leverage = self.counted[i] * dot(self.step, self.step, width)
                freedom += leverage
                leverage = smaller(leverage / larger(self.design.cases[i], 1), 0.999)
                self.honest[i] -= (self.goals[i] - self.heights[i]) * leverage / (1 - leverage)
        return freedom

    cdef double loss(self, const double* heights) noexcept nogil:
        cdef double loss = 0, gap
        cdef Py_ssize_t i
        for i in range(self.design.n_rows):
            gap = self.goals[i] - heights[i]
            if not self.has_margin or gap * self.goals[i] > 0:
                loss += self.costs[i] * gap * gap
        return loss

    cdef Py_ssize_t drop_terms(self, Py_ssize_t max_terms, double least_rise) noexcept nogil:
        """Drop the term whose loss the others make up best, while that is small or they are many.

        Return how many were dropped.
        """
        cdef Py_ssize_t width = self.design.width, n_terms = 0, n_dropped = 0, weakest, j
        cdef double* inverse = self.inverse
        cdef double* line
        cdef double rise, lowest, tie = 0
        memset(inverse, 0, 8 * width * width)
        for j in range(width):
            if self.ridges[j] != DROPPED:
                n_terms += j > 0
                inverse[j * width + j] = 1
                solve(self.factor, inverse + j * width, width)
        while n_terms > 1:
            lowest, weakest = INFINITY, 0
            for j in range(width - 1, 0, -1):
                if self.ridges[j] != DROPPED:
                    rise = self.weights[j] * self.weights[j] / inverse[j * width + j]
                    if rise < lowest * (1 - TIE) - 1e-18 * self.design.total:
                        lowest, weakest = rise, j
            if weakest == 0 or (n_terms <= max_terms and lowest > least_rise):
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
            n_dropped += 1
        if n_dropped:
            self.place()
        return n_dropped
