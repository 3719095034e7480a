"""The cut of categories in the order of their effects, against a direct computation."""

import numpy as np
import pytest
from support.problems import cart, many_categories
from support.reference import CLASS_CRITERIA, Candidate, Reference

from dtree.growth import frontier, rows

PENALTY = 12  # in null gains


def expected_score(criterion, X, y, weights, effects):
    """Return the credited gain, less the penalty, of the best legal cut of column 1."""
    targets, effects = y[:, None], effects[X[:, 1].astype(int)]
    if criterion in CLASS_CRITERIA:
        targets, effects = targets == np.unique(y), effects[:, np.unique(y)]
    penalty = PENALTY
    if criterion == "absolute_error":  # the evidence is taken from clipped targets
        n_clipped = len(y) // 40
        targets = targets.clip(*np.sort(y)[[n_clipped, -1 - n_clipped]])
        penalty *= np.abs(targets - np.median(y)).sum() / np.abs(y - np.median(y)).sum()
    direction = np.linalg.eigh(np.atleast_2d(np.cov(effects.T, aweights=weights)))[1][:, -1]
    if len(direction) == 2:
        direction = np.array([-1, 1])
    predicted, observed = effects @ direction, targets @ direction
    order = predicted.argsort()
    sizes = np.flatnonzero(np.diff(predicted[order]) > 1e-9) + 1
    seen, expected = (
        (own.mean() - own[order]).cumsum()[sizes - 1] for own in (observed, predicted)
    )
    credited = np.minimum(seen, expected).clip(0)
    reference, y = Reference(criterion), y[:, None]
    for best in np.argsort(-(credited**2) / (sizes * (len(y) - sizes))):
        cut = Candidate(1, (predicted > predicted[order[sizes[best] - 1]]).astype(int))
        if reference.rate(cut, X, y, weights):
            null_gain = reference.null_gain(y, weights) * (weights @ weights) / weights.sum()
            share = credited[best] / seen[best]
            return cut.gain * share * min(2 * share, 1) - penalty * null_gain
    return None


@pytest.mark.parametrize(
    ("criterion", "twist"),
    [
        *[
            (criterion, None)
            for criterion in ("gini", "squared_error", "poisson", "absolute_error")
        ],
        ("gini", "class_weight"),
        ("entropy", "class_weight"),
        ("entropy", "four classes"),
        ("gini", "two of three classes"),
        ("poisson", "zeros"),
    ],
)
def test_a_cut_is_credited_with_what_the_effects_predict(criterion, twist, monkeypatch):
    rng, options = np.random.default_rng(len(criterion)), {"max_depth": 1}
    X, y, _ = many_categories(rng, criterion, 8000, n_classes=2 + (twist == "two of three classes"))
    weights, in_node = np.ones(len(y)), np.ones(len(y), bool)
    if twist == "class_weight":
        options["class_weight"], weights = {1: 4}, 1.0 + 3 * y
    elif twist == "four classes":
        y = np.array([[0, 3], [1, 2]])[y, rng.integers(2, size=len(y))]
    elif twist == "two of three classes":
        options["max_depth"], in_node = 2, y > 0
        X[~in_node, 0] -= 99
    elif criterion == "poisson":  # thinned, or the node would estimate the effects anew
        y = rng.binomial(y.astype(int), 0.15) * (X[:, 1] < (500 if twist == "zeros" else 1000))

    problems, chosen, make_problem, split = [], [], rows.Problem, frontier.Frontier.split
    monkeypatch.setattr(
        rows, "Problem", lambda *a, **k: problems.append(k) or make_problem(*a, **k)
    )
    monkeypatch.setattr(frontier.Frontier, "split", lambda *a: chosen.append(a[1]) or split(*a))
    cart(criterion, categorical_features=[1, 2], **options).fit(X, y)
    expected = expected_score(
        criterion, X[in_node], y[in_node], weights[in_node], problems[0]["effects"]
    )
    assert chosen[-1]["feature"].tolist() == [1]
    assert chosen[-1]["score"][0] == pytest.approx(expected, rel=1e-6)


def test_a_poisson_cut_passes_over_a_side_without_counts():
    # Cutting off exactly the zeros would be best, and too many categories rule free subsets out.
    rng, codes = np.random.default_rng(0), np.arange(4000) // 4
    rates = np.where(codes < 10, 0.7, codes % 2)
    X, y = np.c_[rng.random(4000), codes], rates * np.tile([2.0, 0, 1, 1], 1000)
    tree = cart("poisson", categorical_features=[1], max_depth=1).fit(X, y).tree_
    assert tree.feature[0] == 1
    assert tree.value.min() > 0
