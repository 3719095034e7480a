"""The rows of a frontier's nodes."""

import numpy as np

cimport cython
cimport numpy as cnp

from dtree._core.memory cimport data_of

from dtree._core.offsets import offsets_of

cnp.import_array()


cdef room_like(cnp.ndarray array, cnp.npy_intp size, bint is_reused):
    if array is None:
        return None
    return array[:size] if is_reused else cnp.PyArray_EMPTY(1, &size, cnp.PyArray_TYPE(array), 0)


@cython.final
cdef class Batch:
    """Rows of a prepared table, each node's together. A fractional instance is in several nodes.

    The arrays are C-contiguous: int32 `rows` and `labels`, and float64 `targets` and `weights`. All
    but `rows` may be None.
    """

    def __init__(self, PreparedTable table, rows, labels, targets, weights, branches=None):
        self.table, self.size = table, len(rows)
        self.row_array, self.label_array = rows, labels
        self.target_array, self.weight_array = targets, weights
        self.branch_array = np.empty(self.size, np.int32) if branches is None else branches
        self.rows, self.labels = <int32_t*> data_of(rows), <int32_t*> data_of(labels)
        self.targets, self.weights = <double*> data_of(targets), <double*> data_of(weights)
        self.branches = <int32_t*> data_of(self.branch_array)

    def add_indices(self, Py_ssize_t n_indices):
        """Make room for presorted indices of every row. Only the part in use is ever touched."""
        self.n_indices, self.index_array = n_indices, np.empty(n_indices * self.size, np.uint32)
        self.place_array = np.empty(self.size, np.uint32)
        self.indices = <uint32_t*> data_of(self.index_array)
        self.places = <uint32_t*> data_of(self.place_array)

    def reserve_indices(self, counts):
        """Return where the indices of nodes with so many rows are to start."""
        starts = self.n_indexed_rows + offsets_of(counts)
        self.n_indexed_rows = starts[len(counts)]
        return starts[:len(counts)] * self.n_indices

    def use_cells(self, cells):
        """Attach the uint64 cells of a sparse matrix, which presorted nodes carry along."""
        self.cell_array, self.cells = cells, <uint64_t*> data_of(cells)

    def weigh_rows(self):
        """Give unweighted rows a weight of 1, so that they can be divided."""
        if self.weight_array is None:
            self.weight_array = np.ones(self.size)
            self.weights = <double*> data_of(self.weight_array)

    def use_spare(self, Batch spare):
        """Have the next successor in place take its arrays from a batch that is large enough."""
        self.spare = spare

    def successor(self, Problem problem, Py_ssize_t size, bint in_place):
        """Return a batch with room for `size` rows of the children.

        If `in_place`, it takes over this batch's indices and scratch, and the arrays of the batch
        before this one, which saves the page faults of fresh memory.
        """
        cdef Py_ssize_t n_targets = size * problem.n_outputs
        cdef Batch source = self.spare if in_place and self.spare is not None else self, batch
        cdef bint is_reused = source is not self
        batch = Batch(
            self.table, room_like(source.row_array, size, is_reused),
            room_like(source.label_array, n_targets, is_reused),
            room_like(source.target_array, n_targets, is_reused),
            room_like(source.weight_array, size, is_reused),
            self.branch_array if in_place else None,
        )
        batch.owns_rows, self.spare = True, None
        if in_place:
            batch.spare = self if self.owns_rows else None
            batch.index_array, batch.indices = self.index_array, self.indices
            batch.cell_array, batch.cells = self.cell_array, self.cells
            batch.place_array, batch.places = self.place_array, self.places
            batch.n_indices, batch.n_indexed_rows = self.n_indices, self.n_indexed_rows
        elif self.n_indices:
            batch.add_indices(self.n_indices)
        return batch
