"""A table of a tree's leaves, with the figures of the training rows or of any others."""

from statistics import NormalDist
from typing import Any

import numpy as np

from dtree._core.objective import OBJECTIVES
from dtree.export.describe.figures import Figures, LabelledRows
from dtree.export.describe.formulas import Formula
from dtree.export.describe.rules import premises
from dtree.export.describe.wording import Wording, per_line
from dtree.model import FittedModel

_Z = NormalDist().inv_cdf(0.975)
_QUANTILES = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}


def leaf_table(
    model: Any, X: Any = None, y: Any = None, sample_weight: Any = None, *, event: Any = None
) -> dict[str, list[Any]]:
    """Return columns for a data frame with a line for each leaf.

    The order of the lines depends on the model alone, so a holdout's table lines up beside that of
    training. It is that of `export_rules` or, for an `event`, by falling rate in training.

    Parameters
    ----------
    model : estimator
        A fitted model.
    X, y : optional
        Rows to take the figures from. By default they are those observed in training.
    sample_weight : array-like of shape (n_rows,), optional
        How many cases each of those rows stands for.
    event : label, optional
        A class whose rate is wanted.

    Returns
    -------
    dict of list
        `node`, `rule`, `rows`, `share` and `prediction`, which for a linear leaf is its formula.
        For an `event`, also `events`, `rate`, `rate_low` and `rate_high` (Wilson's 95% interval),
        `lift` and `cumulative_gain`. For regression, also `mean`, `std` and, given rows, `q05`,
        `q25`, `q50`, `q75` and `q95`. A figure that has no value, such as the rate of no rows, is
        NaN. A model that was saved without observed counts adds `is_weighted`.

    Examples
    --------
    >>> import dtree
    >>> X, y = [[1], [1], [1], [2], [2]], ["good", "good", "good", "bad", "good"]
    >>> table = dtree.leaf_table(dtree.DecisionTreeClassifier().fit(X, y), event="bad")
    >>> table["rule"], table["rows"], table["rate"]
    (['feature_0 >= 2', 'feature_0 <= 1'], [2, 3], [0.5, 0.0])
    """
    words = Wording("leaf_table", model)
    fitted = words.model
    figures = Figures(fitted, X, y, sample_weight, event)
    leaves, fallbacks = [], []
    for entry, premise, _ in premises(words):
        if not entry.is_fallback:
            leaves.append((entry.node, entry.node, premise or "always"))
        elif (place := figures.place(entry)) is not None:
            fallbacks.append((entry.node, place, premise))
    if figures.event is not None:
        training_rates = fitted.observed.value[:, 0, figures.event].round(12).tolist()
        leaves.sort(key=lambda leaf: -training_rates[leaf[0]])
    # Fallbacks have rows only outside training. They come last, so the other lines still match.
    nodes, places, rules = map(list, zip(*leaves, *fallbacks, strict=True))
    weights = figures.weight[places]
    table = {"node": nodes, "rule": rules, "rows": _counts(weights)}
    table["share"] = (weights / figures.weight[0]).tolist()
    table["prediction"] = words.predictions(fitted.tree.value[nodes])
    if fitted.linear is not None:
        table["prediction"] = [str(Formula(words, node)) for node in nodes]
    # As in `fit`, weights whose mean is below 1 are scaled up before they count as cases.
    case_weight = min(figures.weight[0] / figures.n_rows[0], 1.0)
    if figures.event is not None:
        table |= _event_columns(figures.value[places, 0, figures.event], weights, case_weight)
    elif figures.given is not None and not words.is_classifier:
        table |= _target_columns(figures.given, figures.value, nodes, case_weight)
    elif not words.is_classifier:
        table |= _training_target_columns(fitted, nodes)
    if figures.is_weighted and words.is_classifier:
        table["is_weighted"] = [True] * len(nodes)
        for name in {"rate_low", "rate_high"} & set(table):  # No interval holds for such counts.
            table[name] = [np.nan] * len(nodes)
    return table


def _counts(weights: np.ndarray) -> list[Any]:
    """Return weights as integers if they all are whole, but for rounding error."""
    whole = np.rint(weights)
    is_whole = np.allclose(weights, whole, rtol=1e-9, atol=0) and whole.max() < 2**63
    return (whole.astype(np.int64) if is_whole else weights).tolist()


def _event_columns(
    rates: np.ndarray, weights: np.ndarray, case_weight: float
) -> dict[str, list[Any]]:
    rates = np.where(weights > 0, rates, np.nan)
    events = np.nan_to_num(rates) * weights
    with np.errstate(invalid="ignore", divide="ignore"):
        z2_per_case = _Z**2 * case_weight / weights
        centres = rates + z2_per_case / 2
        margins = np.sqrt(z2_per_case * (rates * (1 - rates).clip(0) + z2_per_case / 4))
        gains = events.cumsum()
        columns = {
            "rate": rates,
            "rate_low": ((centres - margins) / (1 + z2_per_case)).clip(0, rates),
            "rate_high": ((centres + margins) / (1 + z2_per_case)).clip(rates, 1),
            "lift": rates / (gains[-1] / weights.sum()),
            "cumulative_gain": gains / gains[-1],
        }
    return {"events": _counts(events)} | {name: own.tolist() for name, own in columns.items()}


def _training_target_columns(model: FittedModel, nodes: list[int]) -> dict[str, list[Any]]:
    """Return the mean and standard deviation, or NaN where the model does not hold them."""
    means = model.observed.value[nodes, :, 0]
    spreads = np.full_like(means, np.nan)
    objective = OBJECTIVES[model.criterion]
    if objective.loss_degree == 2 and model.tree.n_outputs == 1:
        spreads[:, 0] = np.sqrt(model.tree.impurity[nodes].clip(0))
    if model.lacks_observed or not (objective.has_sums or model.is_monotonic):
        means = np.full_like(means, np.nan)
    return {"mean": per_line(means.T.tolist()), "std": per_line(spreads.T.tolist())}


def _target_columns(
    given: LabelledRows, means: np.ndarray, nodes: list[int], case_weight: float
) -> dict[str, list[Any]]:
    """Return the mean, standard deviation and quantiles of the given targets at some leaves."""
    positions = np.arange(len(given.y))
    batches = [(positions[rows], leaves, shares) for rows, leaves, shares in given.leaf_weights()]
    rows, leaves, shares = map(np.concatenate, zip(*batches, strict=True))
    cases = given.weights[rows] * shares / case_weight
    totals = np.bincount(leaves, cases, len(means))
    outputs = []
    for y, own_means in zip(given.y[rows].T, means[:, :, 0].T, strict=True):
        unit = max(np.abs(y).max() / 1e100, 1.0)  # In this unit, squares cannot overflow.
        squares = np.bincount(
            leaves, cases * (y / unit - own_means[leaves] / unit) ** 2, len(means)
        )
        with np.errstate(invalid="ignore"):
            spreads = unit * np.sqrt(squares / totals)
        outputs.append([own_means[nodes], spreads[nodes], *_quantiles(y, cases, leaves, nodes)])
    columns = zip(["mean", "std", *_QUANTILES], zip(*outputs, strict=True), strict=True)
    return {name: per_line([own.tolist() for own in column]) for name, column in columns}


def _quantiles(
    y: np.ndarray, cases: np.ndarray, leaves: np.ndarray, nodes: list[int]
) -> np.ndarray:
    """Return each quantile of `y` at each node, as NumPy would give it for repeated rows."""
    order = np.argsort(y)
    order = order[np.argsort(leaves[order], kind="stable")]
    y, leaves, before = y[order], leaves[order], np.append(0, cases[order].cumsum())
    starts, stops = leaves.searchsorted(nodes), leaves.searchsorted(nodes, "right")
    last_rank = (before[stops] - before[starts] - 1).clip(0)
    ranks = np.multiply.outer(list(_QUANTILES.values()), last_rank)

    def value_at(rank: np.ndarray) -> np.ndarray:
        # The case of rank k takes up the weight from k to k + 1, so its middle finds it.
        at = before.searchsorted(before[starts] + rank + 0.5) - 1
        return y[at.clip(starts, stops - 1)]

    below, part = value_at(np.floor(ranks)), ranks % 1
    return np.where(stops > starts, below + part * (value_at(np.ceil(ranks)) - below), np.nan)
