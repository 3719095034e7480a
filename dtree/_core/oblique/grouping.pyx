"""Divides a node's classes into two groups, for a hyperplane to separate."""

cimport cython
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memcpy, memset

from dtree._core.oblique.algebra cimport add_scaled, add_squares, dot, factorise, solve
from dtree._core.numbers cimport larger, smaller, surprise
from dtree._core.oblique.design cimport TIE

cdef enum:
    MAX_CONTRASTED = 16  # Only pairs of this many of the heaviest classes are tried.

cdef double SHRINKAGE = 0.01  # of the within-class covariance, towards the identity


cdef inline double bits_of_sides(double above, double whole) noexcept nogil:
    if not 0 < above < whole:
        return 0
    return whole * (surprise(above / whole) + surprise((whole - above) / whole))


cdef double information_gain(Design design, const double* above, double* split_info) noexcept nogil:
    """Return the gain of a split with these class weights on one side, and its split information.

    Both are in bits times cases. The latter is written to `split_info`.
    """
    cdef double weight = 0, mixed = 0
    cdef Py_ssize_t k
    for k in range(design.n_classes):
        weight += above[k]
        mixed += bits_of_sides(above[k], design.class_cases[k])
    split_info[0] = bits_of_sides(weight, design.total)
    return split_info[0] - mixed


@cython.final
cdef class Grouping:
    """Sets a solver's labels and costs from the classes of its design's rows."""

    def __init__(self, Solver solver):
        cdef Design design = solver.design
        cdef Py_ssize_t n_classes = design.max_classes
        cdef Py_ssize_t n_scored = min(n_classes, MAX_CONTRASTED)
        self.design, self.solver = design, solver
        self.above, self.polarities = design.allocate(n_classes), design.allocate(n_classes)
        self.means = design.allocate(n_classes * design.max_width)
        self.discriminants = design.allocate(n_scored * design.max_width)
        self.scores = design.allocate(n_scored * design.max_rows)

    cdef Py_ssize_t score_by_lda(self, double ridge) noexcept nogil:
        """Score the rows for each heavy class by linear discriminant analysis; count the classes.

        Scores are a quarter of log odds, which is about the scale of the decision values.
        """
        cdef Py_ssize_t width = self.design.width, n_classes = self.design.n_classes, i, k, n
        cdef const double* class_cases = self.design.class_cases
        # Negated class weights: they subtract the class means from the scatter matrix, and are then
        # set to 0 as each class is scored.
        cdef double* waiting = self.polarities
        cdef double* weights
        memset(self.means, 0, 8 * n_classes * width)
        for i in range(self.design.n_rows):
            k = self.design.labels[i]
            add_scaled(
                self.means + k * width, self.design.cases[i] / class_cases[k],
                self.design.cells + i * width, width,
            )
        for k in range(n_classes):
            waiting[k] = -class_cases[k]
        self.solver.reset(ridge + SHRINKAGE * self.design.total)
        self.solver.ridges[0] = self.design.total
        add_squares(
            self.solver.gram, self.design.cells, self.design.cases, self.design.n_rows, width
        )
        add_squares(self.solver.gram, self.means, waiting, n_classes, width)
        factorise(self.solver.gram, self.solver.ridges, self.solver.factor, width)
        for n in range(min(n_classes, MAX_CONTRASTED)):
            k = 0
            for i in range(n_classes):
                if waiting[i] < waiting[k] * (1 + TIE):
                    k = i
            waiting[k], weights = 0, self.discriminants + n * width
            memset(weights, 0, 8 * width)
            add_scaled(weights + 1, self.design.total / 4, self.means + k * width + 1, width - 1)
            solve(self.solver.factor, weights, width)
            weights[0] = (
                log(class_cases[k] / self.design.total) / 4
                - dot(weights + 1, self.means + k * width + 1, width - 1) / 2
            )
            self.design.project(weights, self.scores + n * self.design.n_rows)
        return min(n_classes, MAX_CONTRASTED)

    cdef double contrast(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Divide all rows by the boundary between two scored classes; return the merit of that.

        A row near the boundary counts on both sides, so a wide margin beats a narrow one. The merit
        lies between gain and gain ratio, so it prefers splits that keep each class on one side.
        """
        cdef const double* upper = self.scores + a * self.design.n_rows
        cdef const double* lower = self.scores + b * self.design.n_rows
        cdef double* shares = self.solver.changes
        cdef double split_info, gain
        cdef Py_ssize_t i
        for i in range(self.design.n_rows):
            shares[i] = self.design.cases[i] * smaller(larger((1 + upper[i] - lower[i]) / 2, 0), 1)
        memset(self.above, 0, 8 * self.design.n_classes)
        for i in range(self.design.n_rows):
            self.above[self.design.labels[i]] += shares[i]
        gain = information_gain(self.design, self.above, &split_info)
        return gain / sqrt(split_info * self.design.total) if split_info > 0 else 0

    cdef void label_rows(self, double ridge) noexcept nogil:
        """Label each class by the side of the best boundary that has most of it.

        The solver starts from that boundary. The more evenly it divides a class, the less the rows
        of that class weigh.
        """
        cdef Py_ssize_t width = self.design.width, n, a, b, upper = 0, lower = 1
        cdef double merit, best = -INFINITY, total = 0
        if self.design.n_classes == 2:
            self.polarities[0], self.polarities[1] = -1, 1
            self.solver.reset(ridge)
        else:
            n = self.score_by_lda(ridge)
            for a in range(n):
                for b in range(a + 1, n):
                    merit = self.contrast(a, b)
                    if merit > best + TIE:
                        best, upper, lower = merit, a, b
            self.contrast(upper, lower)
            for a in range(self.design.n_classes):
                self.polarities[a] = 2 * self.above[a] / self.design.class_cases[a] - 1
            self.solver.reset(ridge)
            memcpy(self.solver.weights, self.discriminants + upper * width, 8 * width)
            add_scaled(self.solver.weights, -1, self.discriminants + lower * width, width)
            self.solver.update_decision_values()
        for a in range(self.design.n_classes):
            total += fabs(self.polarities[a]) * self.design.class_cases[a]
        total = larger(total / self.design.total, TIE)
        for a in range(self.design.n_rows):
            merit = self.polarities[self.design.labels[a]]
            self.solver.labels[a] = 1 if merit > 0 else -1
            self.solver.costs[a] = self.design.cases[a] * fabs(merit) / total
