"""The linear models of a tree's leaves, for all rows at once."""

import numpy as np

from dtree.export.deploy.onnx.ensemble import leaves_reached, suits_ensemble
from dtree.export.deploy.onnx.graph import DOUBLE, INT64, Graph
from dtree.export.deploy.onnx.walk import walked_values
from dtree.model.linear import MISSING, NUMBER, LinearModels
from dtree.tree import Tree, ranges


def linear_values(
    graph: Graph, tree: Tree, linear: LinearModels, used: list[int], matrix: str
) -> str:
    """Return the prediction of each row's leaf, of shape [N, 1]."""
    n_nodes = tree.node_count
    if suits_ensemble(tree):
        leaves = leaves_reached(graph, tree, used, matrix)
    else:
        numbered = tree.replace(value=np.arange(n_nodes)[:, None, None])
        leaves = graph("Squeeze", walked_values(graph, numbered, used, matrix), [1])
        leaves = graph("Cast", leaves, to=INT64)
    owners = np.repeat(np.arange(n_nodes), linear.n_terms)
    places = owners, ranges(np.zeros(n_nodes, np.intp), linear.n_terms)

    def by_row(amounts: np.ndarray) -> str:
        """Return the amounts of each row's terms, padded by zeros to the longest list."""
        padded = np.zeros((n_nodes, max(linear.n_terms.max(), 1)), amounts.dtype)
        padded[places] = amounts
        return graph("Gather", padded, leaves)

    def of_leaf(amounts: np.ndarray) -> str:
        return graph("Gather", amounts[:, None], leaves)

    # An inner node, which no row ends at, may have a term in a column that is not read.
    columns = np.searchsorted(used, linear.features).clip(max=len(used) - 1)
    values = graph("GatherElements", matrix, by_row(columns), axis=1)
    is_missing, codes = graph("IsNaN", values), by_row(linear.codes.astype(np.float64))
    numbers = graph("Where", is_missing, by_row(linear.fills), values)
    numbers = graph("Min", graph("Max", numbers, by_row(linear.lows)), by_row(linear.highs))
    is_met = graph(
        "Or",
        graph("And", graph("Equal", codes, float(MISSING)), is_missing),
        graph("And", graph("GreaterOrEqual", codes, 0.0), graph("Equal", codes, values)),
    )
    is_number = graph("Equal", codes, float(NUMBER))
    variables = graph("Where", is_number, numbers, graph("Cast", is_met, to=DOUBLE))
    addends = graph("Mul", by_row(linear.weights), variables)
    # A running sum must add from left to right. ReduceSum and MatMul need not.
    running = graph("CumSum", graph("Concat", of_leaf(linear.intercept), addends, axis=1), 1)
    total = graph("Gather", running, [-1], axis=1)
    return graph("Min", graph("Max", total, of_leaf(linear.least)), of_leaf(linear.greatest))
