"""A model as plain values and arrays, which both the model file and pickles hold."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dtree._core.objective import OBJECTIVES
from dtree.data import Classes
from dtree.model import FittedModel, Observed
from dtree.model.monotonic import has_constraints
from dtree.storage.checks import check_classes, check_model, checked_linear, checked_tree
from dtree.storage.schema import restore_schema, schema_state

# Raise it whenever the state or the file changes shape or meaning.
FORMAT_VERSION = 2


def check_version(version: Any, subject: str) -> None:
    """Raise ValueError unless this dtree reads that version of the format."""
    if type(version) is not int or version < 1:
        raise ValueError(f"{subject} is damaged: it has no valid format version.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{subject} has format version {version}, but this dtree reads up to version "
            f"{FORMAT_VERSION}. Upgrade to a newer dtree to load it."
        )


@contextmanager
def reported_as_damage(subject: str) -> Iterator[None]:
    """Turn whatever a malformed state makes its reader raise into one kind of error."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{subject} is damaged: {error} is missing or unknown.") from error
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{subject} is damaged: {str(error).rstrip('.')}.") from error


def state_of(attributes: Mapping[str, Any], model: FittedModel | None) -> dict[str, Any]:
    """Return an estimator's attributes as they are, and its model as plain data."""
    attributes = dict(attributes)
    if model and model.pruning_path:
        attributes["pruning_path_"] = model.pruning_path
    return {
        "version": FORMAT_VERSION,
        "attributes": attributes,
        "fitted": model and _fitted_state(model),
    }


def _fitted_state(model: FittedModel) -> dict[str, Any]:
    return {
        "tree": model.tree.arrays(),
        "schema": schema_state(model.schema),
        "classes": model.classes
        and [
            {"labels": output.labels, "tie_order": output.tie_order, "declared": output.n_declared}
            for output in model.classes
        ],
        "criterion": model.criterion,
        "tie_tolerance": model.tie_tolerance,
        "case_weight": model.case_weight,
        "class_weighted": model.is_class_weighted,
        "monotonic": model.is_monotonic,
        "observed": model.recounted and model.recounted._asdict(),
        "costs": model.costs,
        "edited": model.is_edited,
        "unshrunk": model.unshrunk,
        "linear": model.linear and model.linear.arrays(),
    }


def _from_version_1(parameters: Mapping[str, Any], fitted: Mapping[str, Any]) -> dict[str, Any]:
    """Add what format 1 did not store, as far as the parameters and the tree tell it."""
    tree = fitted["tree"]
    weight, n_rows = float(tree["weighted_n_node_samples"][0]), int(tree["n_node_samples"][0])
    criterion = parameters.get("criterion", "entropy" if fitted["classes"] else "squared_error")
    return {
        **fitted,
        "tree": tree | {"is_decimal": np.zeros(len(tree["threshold"]), bool)},
        "criterion": OBJECTIVES["entropy" if criterion == "gain_ratio" else criterion].name,
        "tie_tolerance": 1e-6 if "min_weight_leaf" in parameters else 1e-12,  # C4.5 has its own
        "case_weight": min(weight / n_rows, 1.0),
        "class_weighted": parameters.get("class_weight") is not None,
        "monotonic": has_constraints(parameters.get("monotonic_cst")),
        "observed": None,
        "costs": None,
        "edited": False,
        "unshrunk": None,
        "linear": None,
    }


def restore(name: str, state: Mapping[str, Any]) -> tuple[dict[str, Any], FittedModel | None]:
    """Return the attributes and the checked model in the state of an estimator of some name."""
    attributes = dict(state["attributes"])
    path = attributes.pop("pruning_path_", None)
    if (fitted := state["fitted"]) is None:
        return attributes, None
    if state["version"] == 1:
        fitted = _from_version_1(attributes, fitted)
    schema = restore_schema(fitted["schema"], state["version"])
    classes = _classes(fitted["classes"])
    tree = checked_tree(fitted["tree"], schema, classes)
    model = FittedModel(
        tree,
        schema,
        classes,
        name,
        fitted["criterion"],
        fitted["tie_tolerance"],
        fitted["case_weight"],
        fitted["class_weighted"],
        fitted["monotonic"],
        None if fitted["observed"] is None else Observed(**fitted["observed"]),
        path,
        fitted["costs"],
        fitted["edited"],
        fitted["unshrunk"],
        None if fitted["linear"] is None else checked_linear(fitted["linear"], tree, schema),
    )
    check_model(model)
    return attributes, model


def _classes(state: Any) -> tuple[Classes, ...] | None:
    if state is None:
        return None
    classes = tuple(  # joblib may hand over memmaps, which labels would then be returned as
        Classes(np.asarray(item["labels"]), np.asarray(item["tie_order"]), item["declared"])
        for item in state
    )
    for output in classes:
        check_classes(output)
    return classes
