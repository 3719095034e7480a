"""What the searches ask of a criterion, with answers that are right for any, if slow."""

from libc.math cimport INFINITY, NAN

from dtree._core.records cimport POSITION


cdef class Objective:
    """A criterion.

    One for classes sets `has_classes` and overrides `class_impurity`. One for numbers overrides
    `row_loss` with a Bregman divergence, which the mean minimises, and sets `loss_degree`. The
    other methods only make it faster. docs/architecture.md has the steps to register one.

    Attributes
    ----------
    name : str
        Its key in `OBJECTIVES`.
    has_classes : bool
        Whether the targets are classes.
    has_sums : bool
        Whether the gain is a function of the sums, so that histograms give it.
    needs_counts : bool
        Whether no target may be negative.
    loss_degree : int
        The power of the targets' unit in the unit of the loss.
    """

    def __cinit__(self):
        self.has_sums, self.loss_degree = True, 1

    def __reduce__(self):
        return type(self), ()

    cdef double class_impurity(self, double share) noexcept nogil:
        """Return one class's part of the impurity. It must be concave, and 0 at 0 and 1."""
        return NAN

    cdef double impurity_of(
        self, const double* sums, Py_ssize_t n_outputs, Py_ssize_t n_classes
    ) noexcept nogil:
        """Return the mean impurity of the outputs, given the class weights of each."""
        cdef double impurity = 0, weight
        cdef Py_ssize_t _output, k
        for _output in range(n_outputs):
            weight = 0
            for k in range(n_classes):
                weight += sums[k]
            for k in range(n_classes):
                if sums[k] < weight and sums[k] / weight > 0:
                    impurity += self.class_impurity(sums[k] / weight) / n_outputs
            sums += n_classes
        return impurity

    cdef double row_loss(self, double target, double centre) noexcept nogil:
        """Return the loss of predicting `centre` for one target."""
        return NAN

    cdef double shifted_loss(self, double centre, double shift) noexcept nogil:
        """Return the loss for the target ``centre + shift``, which may be too close to round."""
        return self.row_loss(centre + shift, centre)

    cdef void fit_leaves(self, const Branches* rows, Moments* moments) noexcept nogil:
        """Replace each branch's centre, one of its targets, with its leaf value and its sums."""
        move_to_means(rows, moments)
        add_losses(self, rows, moments)

    cdef double branch_score(
        self, const Parent* parent, const double* sums, double weight, bint complement
    ) noexcept nogil:
        """Return minus a branch's loss, plus any term that is a sum over its rows.

        The branch has this weight, and has `sums` or else their complement in the parent.
        """
        cdef double score = 0, mean
        cdef Py_ssize_t k
        for k in range(parent.n_sums if weight > 0 else 0):
            mean = (parent.whole.sums[k] - sums[k] if complement else sums[k]) / weight
            if not self.has_classes:
                score += self.shifted_loss(parent.centres[k], mean)
            elif 1e-12 < mean < 1 - 1e-12:  # a smaller share is the residue of a subtraction
                score -= self.class_impurity(mean)
        return score * weight

    cdef double gain(self, const Parent* parent, const double* sums, double weight) noexcept nogil:
        """Return the fall in loss from cutting off rows with these sums; -inf if that is barred."""
        return gain_of_scores(
            parent,
            self.branch_score(parent, sums, weight, False)
            + self.branch_score(parent, sums, parent.whole.weight - weight, True),
        )

    cdef double null_gain(self, const Parent* parent) noexcept nogil:
        """Return the expected gain, in cases, of one degree of freedom that explains nothing."""
        return parent.loss * parent.per_weight

    cdef double rounding_scale(self, const Parent* parent) noexcept nogil:
        """Return the size of the terms that cancel in a gain, if they can exceed the loss."""
        return parent.whole.weight if self.has_classes else 0

    cdef double bound_coefficient(self, const Parent* parent) noexcept nogil:
        """For two classes or one target, return c with gain <= c d² (1 / W_left + 1 / W_right).

        The deviation d is the left side's last sum less its share of the parent's.
        """
        return INFINITY

    cdef double upper_bound(
        self, const Parent* parent, const double* over, const double* under, double first,
        double last,
    ) noexcept nogil:
        """Bound the gain of cuts whose deviations are in [-under, over], sum by sum.

        Their left weight is in [first, last], and both sides have some weight.
        """
        return INFINITY

    cdef void bound_blocks(
        self, const Parent* parent, Block* blocks, Py_ssize_t n, double to_beat
    ) noexcept nogil:
        """For one output of many classes, bound `n` blocks. Each ends where the next starts."""
        cdef Py_ssize_t i
        for i in range(n):
            blocks[i].bound = bound_classes(self, parent, &blocks[i].before, &blocks[i + 1].before)
            blocks[i].first_gain = -1
            if i and blocks[i].bound > to_beat:
                blocks[i].first_gain = self.gain(
                    parent, blocks[i].before.sums, blocks[i].before.weight
                )
                to_beat = max(to_beat, blocks[i].first_gain)

    cdef double estimate_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t n, Statistics* left,
        Estimate* cuts,
    ) noexcept nogil:
        """For one output of many classes, estimate the cut before each entry.

        Add the entries to the weight and sums of `left`, and return the most that a gain is off by.
        """
        cdef Py_ssize_t i
        cdef double weight
        for i in range(n):
            cuts[i] = Estimate(INFINITY, left.weight)
            weight = row_weight(parent, entries[i] & POSITION)
            left.sums[parent.labels[entries[i] & POSITION]] += weight
            left.weight += weight
        return 0

    cdef int rate_cuts(
        self, const Parent* parent, const int32_t* order, OrderedCut* cuts, Buffer* scratch
    ) except -1 nogil:
        """Unless `has_sums`: describe in ``cuts[i]`` the cut after i of the rows, in an order."""
        with gil:
            raise NotImplementedError

    cdef int rate_subsets(
        self, const Parent* parent, const uint32_t* groups, Py_ssize_t n_groups, double* gains,
        Buffer* scratch,
    ) except -1 nogil:
        """Unless `has_sums`: give the gain of each bit set of all but the last group of rows."""
        with gil:
            raise NotImplementedError
