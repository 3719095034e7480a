"""Each node's linear model: a ridge regression towards its parent's, cut down to a few terms."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memcpy

from dtree._core.linear.moments cimport Moments
from dtree._core.oblique.algebra cimport dot, factorise, scale, solve, subtract_rows

cnp.import_array()

# These are parts of a variable's variance.
cdef double LEAST_RIDGE = 1e-11, LEAST_NEW_VARIANCE = 1e-9, LEAST_NOISE = 1e-13
# With fewer degrees of freedom than this, a node's own residuals do not show its noise.
cdef double FEW_DEGREES = 8
cdef double DOUBT = 4  # the squared t value at which a node's rows and its parent weigh the same
cdef double RIDGE_PER_STRENGTH = 0.4, GREATEST_RIDGE = 1e9
# A term needs this squared t value. A ridge lowers a slope's error, and the bar falls with it.
cdef double LEAST_EVIDENCE = 2, RELIEF_PER_RIDGE = 4
cdef double DEGREES_PER_CHOSEN_TERM = 2  # one for its slope, and one for its choice among others
# Mallows' Cp would have 2 and 1, but it does not allow for the search for the splits.
cdef double COST_PER_DEGREE = 3, DEGREES_PER_NODE = 4


@cython.final
cdef class NodeModels:
    """The models of a tree's nodes, in the scaled units of their moments.

    Attributes
    ----------
    slopes, means, deviations : of shape (n_nodes, n_variables)
        Each variable's slope, 0 if it is no term; its mean, from its origin; and its standard
        deviation.
    spreads : of shape (n_nodes, n_variables)
        The root of the variance that a term explains beyond those chosen before it.
    levels : of shape (n_nodes,)
        The prediction at the means.
    costs : of shape (n_nodes,)
        The weighted squared error, with a penalty for the degrees of freedom.
    """

    cdef readonly double[:, ::1] slopes, means, deviations, spreads
    cdef readonly double[::1] levels, costs
    cdef double[:, ::1] full_slopes  # before terms are dropped; the children shrink towards these
    cdef double[::1] degrees  # of freedom, of the slopes
    cdef Moments moments
    cdef double[:, ::1] root_correlations
    # Of the node at hand: its variables that vary, standardised, and their correlations.
    cdef Py_ssize_t n
    cdef cnp.intp_t[::1] varying, chosen
    cdef double[::1] correlations, blended, factor
    cdef double[::1] covariances, prior, gradient, full, sparse, spare

    def __init__(
        self, Moments moments, const cnp.intp_t[::1] parent, double case_weight, double strength,
        Py_ssize_t max_terms,
    ):
        cdef Py_ssize_t n_nodes = parent.shape[0], n = moments.n_variables, node
        self.moments = moments
        self.slopes, self.means, self.deviations, self.full_slopes = np.zeros((4, n_nodes, n))
        self.spreads = np.zeros((n_nodes, n))
        self.levels, self.costs, self.degrees = np.zeros((3, n_nodes))
        self.varying, self.chosen = np.empty((2, n), np.intp)
        self.root_correlations = np.eye(n)
        self.correlations, self.blended, self.factor = np.empty((3, n * n))
        self.covariances, self.prior, self.gradient = np.empty((3, n))
        self.full, self.sparse, self.spare = np.empty((3, n))
        with nogil:
            for node in range(n_nodes):
                if moments.sums[node, moments.constant, moments.constant] > 0:
                    self.fit(node, parent[node], case_weight, strength, max_terms)

    cdef void standardise(self, Py_ssize_t node, double weight) noexcept nogil:
        cdef Py_ssize_t target = self.moments.target, constant = self.moments.constant, i, j, k
        cdef double* means = &self.means[node, 0]
        cdef double* deviations = &self.deviations[node, 0]
        cdef const double* sums
        cdef double variance, square
        self.n = 0
        for j in range(self.moments.n_variables):
            means[j] = self.moments.sums[node, j, constant] / weight
            square = self.moments.sums[node, j, j] / weight
            variance = square - means[j] * means[j]
            if variance > 1e-10 * square + 1e-280 and (
                j >= constant or self.moments.lows[node, j] < self.moments.highs[node, j]
            ):
                deviations[j], self.varying[self.n] = sqrt(variance), j
                self.n += j != target
        for i in range(self.n):
            j = self.varying[i]
            sums = &self.moments.sums[node, j, 0]
            self.covariances[i] = (sums[target] / weight - means[j] * means[target]) / deviations[j]
            for k in range(i + 1):
                self.correlations[i * self.n + k] = self.correlations[k * self.n + i] = (
                    sums[self.varying[k]] / weight - means[j] * means[self.varying[k]]
                ) / (deviations[j] * deviations[self.varying[k]])

    cdef void blend(self, Py_ssize_t node, double part) noexcept nogil:
        """Mix a part of the root's correlations into the node's."""
        cdef Py_ssize_t i, k
        cdef double* of_root
        cdef double own
        for i in range(self.n):
            of_root = &self.root_correlations[self.varying[i], 0]
            for k in range(self.n):
                own = self.correlations[i * self.n + k]
                if node == 0:
                    of_root[self.varying[k]] = own
                self.blended[i * self.n + k] = own + part * (of_root[self.varying[k]] - own)

    cdef double set_prior(self, Py_ssize_t node, Py_ssize_t parent, double cases) noexcept nogil:
        """Take as much of the parent's slopes as holds in the node, and return their loss."""
        cdef Py_ssize_t n = self.n, i, j
        cdef double variance = self.deviations[node, self.moments.target] ** 2
        for i in range(n):
            j = self.varying[i]
            self.prior[i] = self.full_slopes[parent, j] * self.deviations[node, j] if node else 0
        for i in range(n):
            self.gradient[i] = dot(&self.correlations[i * n], &self.prior[0], n)
        cdef double square = dot(&self.prior[0], &self.gradient[0], n)
        cdef double product = dot(&self.prior[0], &self.covariances[0], n)
        cdef double doubt = DOUBT * variance / cases + 1e-300
        cdef double part = min(max((product + doubt) / (square + doubt), 0), 1)
        for i in range(n):
            self.prior[i] *= part
            self.gradient[i] = self.covariances[i] - part * self.gradient[i]
        return variance + part * (part * square - 2 * product)

    cdef void step_from_prior(self, Py_ssize_t node, double ridge) noexcept nogil:
        """Write into `full` how far the slopes move from the prior under a ridge."""
        cdef Py_ssize_t i, j
        for i in range(self.n):
            j, self.spare[i] = self.varying[i], LEAST_RIDGE + ridge
            if j > self.moments.constant:  # The rarer an indicator, the more it is shrunk.
                self.spare[i] = LEAST_RIDGE + ridge / (2 * self.deviations[node, j]) ** 2
        factorise(&self.correlations[0], &self.spare[0], &self.factor[0], self.n)
        memcpy(&self.full[0], &self.gradient[0], self.n * sizeof(double))
        solve(&self.factor[0], &self.full[0], self.n)

    cdef void fit(
        self, Py_ssize_t node, Py_ssize_t parent, double case_weight, double strength,
        Py_ssize_t max_terms,
    ) noexcept nogil:
        cdef Py_ssize_t target = self.moments.target, constant = self.moments.constant, i, j
        cdef double weight = self.moments.sums[node, constant, constant]
        cdef double cases = min(max(weight / case_weight, 1e-15), 1e15)
        self.standardise(node, weight)
        cdef Py_ssize_t n = self.n
        cdef double variance = self.deviations[node, target] ** 2
        cdef double prior_loss = self.set_prior(node, parent, cases)

        # Least squares shows the noise, and how much there is to gain over the prior.
        self.step_from_prior(node, 0)
        cdef double gain = max(dot(&self.full[0], &self.gradient[0], n), 0)
        cdef double degrees = max(cases - 1 - n, 0), borrowed = max(FEW_DEGREES - degrees, 0)
        cdef double noise = cases * max(prior_loss - gain, 0) + borrowed * max(prior_loss, 0)
        noise = max(noise / (degrees + borrowed), LEAST_NOISE * variance * cases) + 1e-300
        cdef double ridge = RIDGE_PER_STRENGTH * strength * n * noise / (cases * gain + 1e-300)
        ridge = min(ridge, GREATEST_RIDGE) if n else 0
        if ridge > 0:
            self.step_from_prior(node, ridge)
        for i in range(n):
            j = self.varying[i]
            self.full[i] += self.prior[i]
            self.full_slopes[node, j] = self.full[i] / self.deviations[node, j]

        cdef double mean = self.moments.origins[node, target] + self.means[node, target], pull = 0
        if node and strength:
            pull = self.parents_prediction(node, parent) - mean
            pull /= 1 + cases * pull * pull / (strength * noise)
        self.levels[node] = mean + pull

        # In few rows, columns correlate by chance, and the wrong ones would be chosen.
        self.blend(node, min(ridge, 1) * n / (n + cases))
        cdef double least_gain = LEAST_EVIDENCE * noise / cases / (1 + RELIEF_PER_RIDGE * ridge)
        self.choose_terms(node, max_terms, least_gain)
        cdef double loss = variance + pull * pull
        for i in range(n):
            j = self.varying[i]
            self.slopes[node, j] = self.sparse[i] / self.deviations[node, j]
            loss += self.sparse[i] * (
                dot(&self.correlations[i * n], &self.sparse[0], n) - 2 * self.covariances[i]
            )
        degrees = min(n, DEGREES_PER_CHOSEN_TERM * max_terms) / (1 + ridge)
        if node:  # What it takes over from its parent was fitted to its rows too.
            share = weight / self.moments.sums[parent, constant, constant]
            degrees += share * self.degrees[parent] * ridge / (1 + ridge)
        self.degrees[node] = degrees
        degrees += DEGREES_PER_NODE
        self.costs[node] = weight * (max(loss, 0) + COST_PER_DEGREE * degrees * noise / cases)

    cdef double parents_prediction(self, Py_ssize_t node, Py_ssize_t parent) noexcept nogil:
        """Return the mean prediction of the parent's full model on the node's rows."""
        cdef Py_ssize_t constant = self.moments.constant, j
        cdef double total = self.levels[parent], step
        cdef double weight = self.moments.sums[node, constant, constant]
        for j in range(self.moments.n_variables):
            step = self.means[node, j] - self.means[parent, j]
            if j < constant:
                step += self.moments.known_weight(node, j) / weight * (
                    self.moments.origins[node, j] - self.moments.origins[parent, j]
                )
            total += self.full_slopes[parent, j] * step
        return total

    cdef void choose_terms(
        self, Py_ssize_t node, Py_ssize_t max_terms, double least_gain
    ) noexcept nogil:
        """Write into `sparse` few slopes that predict as `full` does.

        This is forward selection, by a Cholesky factorisation with pivoting.
        """
        cdef Py_ssize_t n = self.n, n_terms = 0, best, i, k
        cdef double* unexplained = &self.gradient[0]  # covariances with what is left to predict
        cdef double* new_variance = &self.spare[0]
        cdef double* projections = &self.prior[0]
        cdef double* factor = &self.factor[0]
        cdef double* line
        cdef double gain, best_gain
        for i in range(n):
            unexplained[i] = dot(&self.blended[i * n], &self.full[0], n)
            new_variance[i], self.sparse[i] = 1, 0
        while n_terms < max_terms:
            best, best_gain = -1, least_gain
            for i in range(n):
                if new_variance[i] > LEAST_NEW_VARIANCE:
                    gain = unexplained[i] * unexplained[i] / new_variance[i]
                    if gain > best_gain * (1 + 1e-6):  # of collinear columns, the first wins
                        best, best_gain = i, gain
            if best < 0:
                break
            line = factor + n_terms * n
            memcpy(line, &self.blended[best * n], n * sizeof(double))
            subtract_rows(line, factor, factor + best, n, n_terms, n, n)
            scale(line, 1 / sqrt(new_variance[best]), n)
            projections[n_terms] = unexplained[best] / line[best]
            for i in range(n):
                unexplained[i] -= projections[n_terms] * line[i]
                new_variance[i] -= line[i] * line[i]
            self.spreads[node, self.varying[best]] = sqrt(best_gain)
            self.chosen[n_terms], new_variance[best] = best, 0
            n_terms += 1
        for k in range(n_terms - 1, -1, -1):
            line, best = factor + k * n, self.chosen[k]
            self.sparse[best] = (projections[k] - dot(line, &self.sparse[0], n)) / line[best]
