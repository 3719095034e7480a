"""A model as an ONNX graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dtree._version import __version__
from dtree.data import Classes
from dtree.data.targets import label_values
from dtree.export.deploy.request import given_names, unused_prefix
from dtree.export.deploy.values import as_number
from dtree.model import FittedModel, ModelHolder, fitted_model

if TYPE_CHECKING:
    from onnx import ModelProto

    from dtree.export.deploy.onnx.graph import Graph

_IR_VERSION = 10  # the first that has the operators used here


def export_onnx(
    model: ModelHolder,
    *,
    missing_text: str = "<missing>",
    feature_names: Sequence[str] | Mapping[Any, str] | None = None,
) -> "ModelProto":
    """Return an ONNX model that equals `predict` on every row. This needs the onnx package.

    A model fitted on labelled columns has one input of shape [N, 1] for each, named after it:
    string for categories of text, and double for all else, with NaN for a missing value, and with
    dates, times and durations in microseconds. Any other model has the one input ``X``.

    A classifier's outputs are ``label`` and ``probabilities``, and a regressor's is ``prediction``.

    Parameters
    ----------
    model : estimator
        A fitted model.
    missing_text : str, default="<missing>"
        What a string input holds for a missing value. It must not be a category.
    feature_names : sequence of str, or dict of label to str, optional
        Names for one input per column, in place of the names in training or of ``X``.

    Returns
    -------
    onnx.ModelProto
        The model, in opsets ai.onnx 21 and ai.onnx.ml 5, for onnxruntime 1.21 or later.

    Raises
    ------
    ValueError
        If the model would be over 2 GB, which is the most that an ONNX file holds.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeClassifier().fit([[1], [2]], ["small", "large"])
    >>> [output.name for output in dtree.export_onnx(model).graph.output]
    ['label', 'probabilities']
    """
    from dtree.export.deploy.onnx.ensemble import leaves_reached, suits_ensemble
    from dtree.export.deploy.onnx.graph import OPSETS, Graph, helper
    from dtree.export.deploy.onnx.inputs import encoded_matrix
    from dtree.export.deploy.onnx.linear import linear_values
    from dtree.export.deploy.onnx.walk import walked_values

    fitted = fitted_model(model)
    tree = fitted.tree
    if not isinstance(missing_text, str):
        raise TypeError(f"missing_text must be a string, not {missing_text!r}.")
    output_names = _output_names(fitted)
    names = _input_names(given_names(fitted.schema, feature_names), output_names)
    graph = Graph(unused_prefix(names))
    used = list(fitted.columns_read) or [0]  # a lone leaf must count the rows too
    inputs, matrix = encoded_matrix(graph, fitted.schema, used, names, missing_text)
    if fitted.linear is not None:
        values = linear_values(graph, tree, fitted.linear, used, matrix)
    elif suits_ensemble(tree):
        leaves = leaves_reached(graph, tree, used, matrix)
        values = graph("Gather", tree.value.reshape(tree.node_count, -1), leaves)
    else:
        values = walked_values(graph, tree, used, matrix)
    outputs = _outputs(graph, fitted, values, iter(output_names).__next__)
    exported = helper.make_model(
        helper.make_graph(graph.nodes, fitted.estimator_name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="dtree",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {"missing_text": missing_text})
    return exported


def _output_names(model: FittedModel) -> list[str]:
    tree = model.tree
    if model.classes is None:
        return ["prediction"]
    suffixes = [""] if tree.n_outputs == 1 else [f"_{at}" for at in range(tree.n_outputs)]
    return [name + suffix for suffix in suffixes for name in ("label", "probabilities")]


def _input_names(names: Sequence[str] | None, output_names: list[str]) -> list[str] | None:
    """Add underscores to a name that is empty or an output's: ONNX allows neither."""
    if names is None:
        return None
    result, taken = list(names), {*names, *output_names}
    for at, name in enumerate(names):
        if not name or name in output_names:
            while name in taken:
                name += "_"
            result[at] = name
    return result


def _outputs(
    graph: "Graph", model: FittedModel, values: str, next_name: Callable[[], str]
) -> list[Any]:
    from dtree.export.deploy.onnx.graph import DOUBLE, declare, tensor

    tree = model.tree
    if model.classes is None:
        columns = np.arange(tree.n_outputs) if tree.n_outputs > 1 else np.array(0)
        (name,) = graph.add("Gather", [values, columns], [next_name()], axis=1)
        return [declare(name, DOUBLE, "N", *columns.shape)]
    outputs = []
    for output, classes in enumerate(model.classes):
        label_name, shares = next_name(), next_name()
        labels, first = _labels(classes), output * tree.max_n_classes
        graph.add("Slice", [values, [first], [first + len(labels)], [1]], [shares])
        scores = shares if model.costs is None else graph("MatMul", shares, 1 - model.costs)
        ordered = graph("Gather", scores, classes.tie_order, axis=1)
        bar = graph("Sub", graph("ReduceMax", ordered, [1]), model.tie_tolerance)
        is_top = graph("Cast", graph("GreaterOrEqual", ordered, bar), to=DOUBLE)
        winners = graph("ArgMax", is_top, axis=1, keepdims=0)
        graph.add("Gather", [labels[classes.tie_order], winners], [label_name])
        outputs += [
            declare(label_name, tensor(labels[:1]).data_type, "N"),
            declare(shares, DOUBLE, "N", len(labels)),
        ]
    return outputs


def _labels(classes: Classes) -> np.ndarray:
    """Return the labels as bool, int64, double or text, whichever holds them exactly."""
    if classes.labels.dtype.kind == "b":
        return classes.labels
    if classes.labels.dtype.kind == "f" and classes.labels.itemsize <= 8:
        return classes.labels.astype(np.float64)
    labels = label_values(classes)
    if not isinstance(labels[0], str):
        labels = list(map(as_number, labels))
        if all(-(2**63) <= label < 2**63 for label in labels):
            return np.array(labels, np.int64)
    return np.array(list(map(str, labels)), object)
