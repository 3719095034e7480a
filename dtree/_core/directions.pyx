"""One direction for each node to be cut along."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, log, log2, sqrt, pow
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from dtree._core.algebra cimport add_scaled, add_squares, dot, factorise, solve
from dtree._core.batch cimport ENTROPY, Batch, Task, node_at
from dtree._core.criteria cimport class_impurity, larger, smaller
from dtree._core.design cimport Design
from dtree._core.memory cimport data_of
from dtree._core.plane cimport Plane

cnp.import_array()

cdef enum:
    MAX_SEEDS = 16
    MAX_STEPS = 20

cdef double TIE = 1e-7

cdef struct Knobs:
    double ridge, ridge_power, shrink, starts, rounds, cut_cost, drop, drop_rel, smooth, flat, loo, soft, balance, adapt, rest, ridges, power, grow


cdef inline double entropy_of(double left, double right) noexcept nogil:
    if left <= 0 or right <= 0:
        return 0
    return (left + right) * (
        class_impurity(ENTROPY, left / (left + right)) + class_impurity(ENTROPY, right / (left + right))
    )


@cython.final
cdef class Finder:
    """One thread's means to fit directions."""

    cdef Design design
    cdef Plane plane
    cdef Py_ssize_t max_terms
    cdef Knobs k
    cdef double ridge
    cdef double* sides
    cdef double* pulls
    cdef double* best_pulls
    cdef double* best_weights
    cdef double* means
    cdef double* slopes
    cdef double* scores
    cdef double merits[MAX_SEEDS * MAX_SEEDS]
    cdef Py_ssize_t seeds[MAX_SEEDS]

    def __init__(self, Design design, max_rows, max_terms, knobs):
        cdef Py_ssize_t n_classes = design.task.n_stats
        self.design, self.plane, self.max_terms = design, Plane(design, max_rows), max_terms
        self.k = knobs
        self.sides = <double*> design.room(2 * n_classes)
        self.pulls = <double*> design.room(n_classes)
        self.best_pulls = <double*> design.room(n_classes)
        self.best_weights = <double*> design.room(design.max_width)
        self.means = <double*> design.room(n_classes * design.max_width)
        self.slopes = <double*> design.room(MAX_SEEDS * design.max_width)
        self.scores = <double*> design.room(MAX_SEEDS * max_rows)

    cdef double divide(self, const double* heights, double softness, double cut_cost) noexcept nogil:
        """Share each class between the sides, and return the merit of that."""
        cdef Py_ssize_t i, k
        cdef double above = 0, mixed = 0, slope = 0.5 / softness
        memset(self.sides, 0, 8 * self.design.n_classes)
        for i in range(self.design.n_rows):
            self.sides[self.design.labels[i]] += self.design.cases[i] * smaller(larger(0.5 + slope * heights[i], 0), 1)
        for k in range(self.design.n_classes):
            above += self.sides[k]
            mixed += entropy_of(self.sides[k], self.design.class_cases[k] - self.sides[k])
        above = entropy_of(above, self.design.total - above)
        return (above - mixed) / pow(above / self.design.total + 1e-9, cut_cost)

    cdef void pull_classes(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef double above = 0, prior, s = self.k.smooth
        for k in range(self.design.n_classes):
            above += self.sides[k]
        above = smaller(larger(above / self.design.total, 1e-6), 1 - 1e-6)
        for k in range(self.design.n_classes):
            self.pulls[k] = 0
            if self.design.class_cases[k] > 0:
                prior = self.sides[k] / self.design.class_cases[k]
                if self.k.flat:
                    self.pulls[k] = (prior - 0.5) * 2
                else:
                    self.pulls[k] = log((prior + s * above) / (larger(1 - prior, 0) + s * (1 - above)) * (1 - above) / above)

    cdef void aim(self, const double* pulls) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double total = 0
        cdef double* sizes = self.sides + self.design.n_classes
        for k in range(self.design.n_classes):
            sizes[k] = pow(fabs(pulls[k]), self.k.power)
            total += sizes[k] * self.design.class_cases[k]
        total = self.design.total / total if total > 0 else 0
        for i in range(self.design.n_rows):
            self.plane.goals[i] = 1 if pulls[self.design.labels[i]] > 0 else -1
            self.plane.costs[i] = self.design.cases[i] * sizes[self.design.labels[i]] * total
        self.plane.forget_rows()

    cdef Py_ssize_t discriminate(self) noexcept nogil:
        """Score every row for each of the heaviest classes, by linear discriminant analysis."""
        cdef Py_ssize_t width = self.design.width, n = 0, i, k, at
        cdef double* slope
        memset(self.means, 0, 8 * self.design.n_classes * width)
        for i in range(self.design.n_rows):
            k = self.design.labels[i]
            add_scaled(self.means + k * width, self.design.cases[i] / self.design.class_cases[k], self.design.cells + i * width, width)
        self.plane.reset(self.ridge + self.k.shrink * self.design.total)
        add_squares(self.plane.gram, self.design.cells, self.design.cases, self.design.n_rows, width)
        for k in range(self.design.n_classes):
            self.pulls[k] = -self.design.class_cases[k]
        add_squares(self.plane.gram, self.means, self.pulls, self.design.n_classes, width)
        self.plane.ridges[0] = self.design.total
        factorise(self.plane.gram, self.plane.ridges, self.plane.factor, width)
        while n < min(self.design.n_classes, MAX_SEEDS):
            at = 0
            for k in range(self.design.n_classes):
                if self.pulls[k] < self.pulls[at] * (1 + TIE):
                    at = k
            if self.pulls[at] == 0:
                break
            self.pulls[at], slope = 0, self.slopes + n * width
            memcpy(slope, self.means + at * width, 8 * width)
            slope[0] = 0
            solve(self.plane.factor, slope, width)
            slope[0] = -dot(slope + 1, self.means + at * width + 1, width - 1) / 2
            for k in range(width):
                slope[k] *= self.design.total / 4
            slope[0] += log(self.design.class_cases[at]) / 4
            for i in range(self.design.n_rows):
                self.scores[n * self.design.n_rows + i] = dot(slope, self.design.cells + i * width, width)
            self.seeds[n] = at
            n += 1
        return n

    cdef double contrast(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t n = self.design.n_rows, i
        if a == b:
            for i in range(self.design.n_classes):
                self.sides[i] = self.design.class_cases[i] * (i == self.seeds[a])
            return 0
        for i in range(n):
            self.plane.heights[i] = self.scores[a * n + i] - self.scores[b * n + i]
        return self.divide(self.plane.heights, self.k.soft, self.k.cut_cost)

    cdef void group_classes(self) noexcept nogil:
        cdef Py_ssize_t n = self.discriminate(), a, b, at, turn, _
        cdef double merit, best = -INFINITY, tie = TIE * self.design.total, last
        for a in range(n):
            for b in range(n):
                self.merits[a * n + b] = self.contrast(a, b) if a < b else -INFINITY
        memset(self.best_weights, 0, 8 * self.design.width)
        memset(self.best_pulls, 0, 8 * self.design.n_classes)
        for _ in range(<int> self.k.starts + min(n, <int> self.k.rest)):
            self.plane.reset(self.ridge)
            if _ >= self.k.starts:
                a = b = _ - <int> self.k.starts
            else:
                at = 0
                for a in range(n * n):
                    if self.merits[a] > self.merits[at] + tie:
                        at = a
                if self.merits[at] == -INFINITY:
                    continue
                self.merits[at] = -INFINITY
                a, b = at // n, at % n
                add_scaled(self.plane.weights, 1, self.slopes + a * self.design.width, self.design.width)
                add_scaled(self.plane.weights, -1, self.slopes + b * self.design.width, self.design.width)
            self.contrast(a, b)
            last = -INFINITY
            for turn in range(<int> self.k.rounds):
                self.pull_classes()
                self.aim(self.pulls)
                self.plane.fit(MAX_STEPS)
                if self.k.loo:
                    self.plane.leave_out()
                merit = self.divide(self.plane.honest if self.k.loo else self.plane.heights, self.k.soft, self.k.cut_cost)
                if merit > best + tie:
                    best = merit
                    memcpy(self.best_weights, self.plane.weights, 8 * self.design.width)
                    memcpy(self.best_pulls, self.pulls, 8 * self.design.n_classes)
                if merit < last + 1e-3 * self.design.total:
                    break
                last = merit
        memcpy(self.plane.weights, self.best_weights, 8 * self.design.width)
        self.plane.place()
        self.aim(self.best_pulls)

    cdef void find(self, Py_ssize_t max_terms, double* report) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double noise, size, best, loss, chosen
        self.ridge = larger(self.k.ridge * pow(self.design.total / 100, self.k.ridge_power) * pow(self.design.width / 10.0, self.k.grow), self.design.total * 1e-8)
        self.plane.reset(self.ridge)
        if not self.plane.has_margin:
            memcpy(self.plane.goals, self.design.targets, 8 * self.design.n_rows)
            memcpy(self.plane.costs, self.design.cases, 8 * self.design.n_rows)
        elif self.design.n_classes == 2:
            self.pulls[0], self.pulls[1] = -pow(self.design.class_cases[0], -self.k.balance), pow(self.design.class_cases[1], -self.k.balance)
            self.aim(self.pulls)
        else:
            self.group_classes()
        if self.k.ridges:
            best, size, chosen = INFINITY, self.ridge * 16, self.ridge
            for i in range(<int> self.k.ridges):
                for j in range(1, self.design.width):
                    self.plane.ridges[j] = size
                self.plane.fit(MAX_STEPS)
                self.plane.leave_out()
                loss = self.plane.loss(self.plane.honest)
                if loss > best:
                    break
                best, chosen = loss, size
                size /= 4
            self.ridge = chosen
            for j in range(1, self.design.width):
                self.plane.ridges[j] = chosen
        self.plane.fit(MAX_STEPS)
        if self.k.adapt:
            size = dot(self.plane.weights + 1, self.plane.weights + 1, self.design.width - 1) / (self.design.width - 1) + 1e-30
            for j in range(1, self.design.width):
                self.plane.ridges[j] = self.ridge / (1 - self.k.adapt + self.k.adapt * fabs(self.plane.weights[j]) / sqrt(size))
            self.plane.fit(MAX_STEPS)
        size = 1e-30
        for i in range(self.design.n_rows):
            size += self.plane.counted[i]
        noise = self.plane.loss(self.plane.heights) / size * self.design.total / self.design.total
        if self.plane.drop_terms(max_terms, self.k.drop * noise + self.k.drop_rel * self.plane.loss(self.plane.heights) + 1e-12 * self.design.total):
            self.plane.fit(MAX_STEPS)
        report[0] = self.plane.leave_out()
        if self.plane.has_margin:
            report[1] = self.divide(self.plane.heights, 1e-6, 0) - self.divide(self.plane.honest, 1e-6, 0)
            report[2] = self.divide(self.plane.heights, 1, 0) - self.divide(self.plane.honest, 1, 0)
        else:
            report[1] = report[2] = self.plane.loss(self.plane.honest) - self.plane.loss(self.plane.heights)

    cdef Py_ssize_t write_terms(self, int32_t* features, double* weights, double* fills) noexcept nogil:
        """Write the plane in the columns' own units, with a weight of 1 for the strongest."""
        cdef const double* slopes = self.plane.weights
        cdef Py_ssize_t lead = 1, n = 0, j
        for j in range(2, self.design.width):
            if fabs(slopes[j]) > fabs(slopes[lead]) * (1 + TIE):
                lead = j
        if not fabs(slopes[lead]) > 1e-9:
            return 0
        cdef double unit = self.design.spreads[lead] if 1e-15 < self.design.spreads[lead] < 1e15 else 1
        for j in range(1, self.design.width):
            if slopes[j] != 0:
                features[n], fills[n] = self.design.columns[j], self.design.centres[j]
                weights[n] = slopes[j] / slopes[lead] * (unit / self.design.spreads[j])
                n += 1
        return n

    def find_directions(
        self, Batch batch, cnp.ndarray nodes, const int64_t[::1] quotas, const int64_t[::1] starts,
        tuple terms, int64_t[::1] n_terms, double[:, ::1] reports, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write each node's terms from its place in `starts` on, and up to the next."""
        cdef const void* records = data_of(nodes)
        cdef int32_t* features = <int32_t*> data_of(terms[0])
        cdef double* weights = <double*> data_of(terms[1])
        cdef double* fills = <double*> data_of(terms[2])
        cdef Py_ssize_t i, at
        with nogil:
            for i in range(start, stop):
                at, n_terms[i] = starts[i], 0
                if starts[i + 1] - at < 2:
                    continue
                self.design.load(batch, node_at(self.design.task, records, i), quotas[i])
                if self.design.width > 2:
                    self.find(starts[i + 1] - at, &reports[i, 0])
                    n_terms[i] = self.write_terms(features + at, weights + at, fills + at)
