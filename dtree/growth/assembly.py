"""The records of growth, put together as a tree."""

import numpy as np

from dtree._core.bookkeeping import join_records
from dtree._core.problem import SPLIT
from dtree.growth.frontier import Step
from dtree.growth.rows import Rows
from dtree.tree import (
    LEAF_TEST,
    NODE_ARRAYS,
    RAGGED_ARRAYS,
    Tree,
    breadth_first,
    offsets_of,
    ranges,
)

# Node records are several times the size of what the tree keeps of them, so they are reduced to
# that once this many are waiting. Fewer would cost more in calls than they save in memory.
_MOST_WAITING_NODES = 1024


class Assembly:
    """Collects the steps of one fit. Nodes are numbered in the order that they were made."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.n_nodes = rows, 1
        self._waiting, self._n_described = [rows.root], 0
        self._described: list[dict[str, np.ndarray]] = []
        self._splits: list[np.ndarray] = []
        self._split_nodes: list[np.ndarray] = []
        self._ragged: dict[str, list[tuple[np.ndarray, ...]]] = {"n_levels": [], "n_terms": []}
        self._depths: list[int] = []

    def add(self, nodes: np.ndarray, depth: int, step: Step) -> None:
        """Record a step, and number its children."""
        splits = step.splits
        step.children["id"] = np.arange(self.n_nodes, self.n_nodes + len(step.children))
        self.n_nodes += len(step.children)
        self._waiting.append(step.children)
        if self.n_nodes - self._n_described >= _MOST_WAITING_NODES:
            self._describe_waiting()
        self._splits.append(splits)
        self._split_nodes.append(nodes["id"].copy())
        self._depths.append(depth)
        if step.categories is not None:
            self._ragged["n_levels"].append(step.categories)
        if step.terms is not None:
            used = ranges(splits["term_start"], splits["n_terms"] * (splits["n_children"] > 0))
            self._ragged["n_terms"].append(tuple(array[used] for array in step.terms))

    def tree(self) -> tuple[Tree, np.ndarray | None]:
        """Return the tree so far and, unless they are the same, each node's number in growth."""
        rows, summary = self.rows, self.rows.summary
        arrays, splits = self._node_figures(), join_records(self._splits, SPLIT)
        ids = np.concatenate(self._split_nodes) if self._splits else np.empty(0, np.intp)
        # Stopping rules ask after every step, and must not pay for each earlier step again.
        self._splits, self._split_nodes = [splits], [ids]
        made = splits["n_children"].nonzero()[0]
        if len(made) < len(splits):
            splits, ids = splits.take(made), ids[made]
        thresholds, is_decimal = rows.learner.thresholds(rows, splits)
        cuts = {
            "threshold": thresholds,
            "is_decimal": is_decimal,
            "cut_low": splits["low"],
            "cut_high": splits["high"],
            "n_levels": splits["n_categories"],
        }
        for name, blank in LEAF_TEST.items():
            arrays[name] = np.full(self.n_nodes, blank, NODE_ARRAYS[name])
            arrays[name][ids] = cuts[name] if name in cuts else splits[name]
        is_level_order = len(set(self._depths)) == len(self._depths)
        for counter, dtypes in RAGGED_ARRAYS.items():
            pieces = self._ragged[counter]
            for index, (name, dtype) in enumerate(dtypes.items()):
                lists = [piece[index] for piece in pieces]
                arrays[name] = np.concatenate(lists) if lists else np.empty(0, dtype)
            if pieces and not is_level_order:  # from the order of the splits to that of the nodes
                by_node, counts = np.argsort(ids), arrays[counter][ids]
                items = ranges(offsets_of(counts)[by_node], counts[by_node])
                arrays |= {name: arrays[name][items] for name in dtypes}
        order = None
        if not is_level_order:
            first_child = np.zeros(self.n_nodes, np.intp)
            first_child[ids] = offsets_of(splits["n_children"])[:-1] + 1
            arrays, order = breadth_first(arrays, first_child)
        return Tree(arrays, summary.schema.n_columns, np.array(summary.n_classes, np.intp)), order

    def _describe_waiting(self) -> None:
        self._described.append(self._describe(join_records(self._waiting, self.rows.root.dtype)))
        self._waiting, self._n_described = [], self.n_nodes

    def _node_figures(self) -> dict[str, np.ndarray]:
        """Return the arrays that describe the training rows of all nodes so far."""
        if self._waiting:
            self._describe_waiting()
        if len(pieces := self._described) > 1:
            whole = {name: np.concatenate([own[name] for own in pieces]) for name in pieces[0]}
            self._described = [whole]
        return dict(self._described[0])

    def _describe(self, nodes: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.rows
        stats, n_outputs = nodes["stats"], rows.summary.n_outputs
        if rows.summary.classes is None:
            value = stats[:, :n_outputs, None].copy()
        else:
            shape = len(nodes), n_outputs, rows.n_classes
            value = stats.reshape(shape) / nodes["weight"][:, None, None]
        if rows.learner.monotonic is not None:
            value[:, 0, -1] = value[:, 0, -1].clip(nodes["lower"], nodes["upper"])
            if value.shape[2] == 2:
                value[:, 0, 0] = 1 - value[:, 0, 1]
        impurity = nodes["impurity"].copy()
        if rows.target_unit != 1:
            value *= rows.target_unit
            with np.errstate(over="ignore"):
                for _ in range(rows.learner.objective.loss_degree):
                    impurity = np.minimum(impurity * rows.target_unit, np.finfo(np.float64).max)
        return {
            "value": value,
            "impurity": impurity,
            "n_node_samples": rows.counts(nodes).astype(np.intp),
            "weighted_n_node_samples": nodes["weight"] * rows.weight_unit,
        }
