"""Sorting a node's columns once, for it and all nodes below it."""

from functools import partial
from typing import Any

import numpy as np

from dtree._core.batch import Batch
from dtree._core.partition.children import origin
from dtree._core.problem import Problem
from dtree._core.table import presorting
from dtree._core.table.matrix import Matrix
from dtree._core.table.prepared import PreparedTable
from dtree.growth.sharing import node_spans
from dtree.sample import Sample
from dtree.threads import Workers, even_spans

_LEAST_FOR_NUMPY = 1 << 14  # rows; smaller nodes are sorted without a call from Python each
_FEW_CELLS = 1 << 12
_KEYS_PER_SORT = 1 << 16  # short columns are sorted several at a time
_WORK_PER_KEY = 4


def presort(
    problem: Problem, batch: Batch, nodes: np.ndarray, chosen: np.ndarray, workers: Workers
) -> None:
    """Give the chosen nodes a presorted index of each indexed column.

    If the objective needs them in order, the targets get indices too. That happens at the root.
    """
    columns, counts = problem.layout.indexed_columns, nodes["count"][chosen]
    n_targets = 0 if problem.objective.has_sums else problem.n_outputs
    if batch.index_array is None:
        batch.add_indices(len(columns) + n_targets)
    nodes["index_start"][chosen], nodes["index_stride"][chosen] = (
        batch.reserve_indices(counts),
        counts,
    )
    if batch.size * len(columns) < _FEW_CELLS and not n_targets:
        presorting.sort_nodes(problem, batch, nodes.take(chosen), 0, len(chosen))
        return
    if len(nodes) > 1 and (is_small := counts < _LEAST_FOR_NUMPY).any():
        small, chosen = nodes.take(chosen[is_small]), chosen[~is_small]
        work = int(small["count"].sum()) * len(columns) * _WORK_PER_KEY
        sort = partial(presorting.sort_nodes, problem, batch, small)
        workers.run(sort, node_spans(workers, small["count"], work))
    large = [nodes[index : index + 1] for index in chosen.tolist()]
    if len(columns) and batch.table.orders is not None and counts[0] == batch.size:
        places = presorting.place_rows(problem, batch)
        fill = partial(presorting.filter_orders, batch, nodes, places)
        workers.run_spans(fill, len(columns), batch.table.orders.size)
    elif len(columns):
        _sort_columns(problem, batch, large, batch.table.matrix, columns, 0, workers)
    if n_targets:
        targets, outputs = Matrix(batch.target_array), np.arange(n_targets)
        _sort_columns(problem, batch, large, targets, outputs, len(columns), workers)


def _sort_columns(
    problem: Problem,
    batch: Batch,
    nodes: list[np.ndarray],
    matrix: Matrix,
    columns: np.ndarray,
    first_index: int,
    workers: Workers,
) -> None:
    """Fill the nodes' indices, from `first_index` on, with the order of each column's values."""

    def write(node: np.ndarray, is_rounded: np.ndarray, start: int, stop: int) -> None:
        presorting.write_keys(matrix, batch, node, columns, first_index, is_rounded, start, stop)

    def sort_group(node: np.ndarray, is_rounded: np.ndarray, start: int, stop: int) -> None:
        packed = np.empty((stop - start, node["count"][0]), np.uint64)
        first, span = first_index + start, slice(start, stop)
        presorting.pack_keys(problem, batch, node, first, packed)
        packed.sort()
        group = columns[span], first, is_rounded[span]
        presorting.unpack_keys(problem, matrix, batch, node, *group, packed)

    writes, sorts = [], []
    for node in sorted(nodes, key=lambda own: -own["count"][0]):
        n_rows = int(node["count"][0])
        n_cells, job = n_rows * len(columns), (node, np.zeros(len(columns), np.uint8))
        n_groups = max(n_cells // _KEYS_PER_SORT, workers.parts_for(n_cells * _WORK_PER_KEY))
        writes += [(*job, *span) for span in even_spans(n_rows, workers.parts_for(n_cells))]
        sorts += [(*job, *span) for span in even_spans(len(columns), n_groups)]
    workers.run(write, writes)
    workers.run(sort_group, sorts)


def presort_cells(problem: Problem, batch: Batch, sample: Sample, workers: Workers) -> int:
    """Give the batch of a sparse sample its stored cells, by column and value, and count them."""
    if batch.table.orders is None:
        return _sort_cells(problem, batch, sample.own_table().values, workers)
    cells = presorting.filter_cells(batch.table.orders, presorting.place_rows(problem, batch))
    batch.use_cells(cells)
    return len(cells)


def with_orders(
    table: PreparedTable, values: Any, problem: Problem, workers: Workers
) -> PreparedTable:
    """Return a table that keeps all rows' order, for many trees to filter in place of a sort."""
    layout, matrix = table.layout, table.matrix
    batch = Batch(table, np.arange(matrix.n_rows, dtype=np.int32), None, None, None)
    if matrix.is_sparse:
        _sort_cells(problem, batch, values, workers)
        return PreparedTable(layout, matrix, table.code_array, batch.cell_array)
    root = origin(problem, batch, 0)
    root["index_start"], root["index_stride"] = 0, batch.size
    batch.add_indices(layout.n_indexed)
    if layout.n_indexed:
        _sort_columns(problem, batch, [root], matrix, layout.indexed_columns, 0, workers)
    return PreparedTable(layout, matrix, table.code_array, batch.index_array)


def _sort_cells(problem: Problem, batch: Batch, matrix: Any, workers: Workers) -> int:
    columns = matrix.tocsc()
    columns.eliminate_zeros()
    batch.use_cells(np.empty(columns.nnz, np.uint64))
    sort = partial(
        presorting.sort_cells,
        problem,
        batch,
        columns.indptr.astype(np.int64, copy=False),
        columns.indices.astype(np.int32, copy=False),
        columns.data.astype(np.float64, copy=False),
    )
    workers.run_spans(sort, problem.layout.n_columns, columns.nnz * _WORK_PER_KEY)
    return int(columns.nnz)
