"""Draw held-out score against leaves, for dtree's learners and peers: ``python -m bench.frontier``.

Each point is the mean over 4 folds of the report tables, with at most 8,000 rows of each. Peers get
one-hot, filled and standardised columns. It takes some minutes, and also prints the points.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pystreed import STreeDClassifier
from sklearn import tree as scikit_learn
from stree import Stree

import dtree
from bench.chart import STYLE
from bench.data import Dataset
from bench.tables import CLASSES, REGRESSION, Table, at_most, folds, standardised
from dtree.pruning import MaxSize

MAX_ROWS = 8000
SIZES = (4, 8, 16, 32, 64)
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
DARK, GREY = "#24292F", "#8C929A"


class Series(NamedTuple):
    """Some models of one learner. One that chooses its own size is a single point."""

    name: str
    colour: str
    marker: str
    models: list[Any]
    is_peer: bool = False


def _by_size(learner: Callable[..., Any]) -> list[Any]:
    return [learner(max_leaf_nodes=size) for size in SIZES]


def _oblique(learner: Callable[..., Any], max_leaf_nodes: int) -> Any:
    return learner(pruning=MaxSize(max_leaf_nodes=max_leaf_nodes))


def classifiers() -> list[Series]:
    greedy = partial(scikit_learn.DecisionTreeClassifier, random_state=0)
    optimal = [STreeDClassifier(max_depth=depth, time_limit=10) for depth in (2, 3)]
    return [
        Series("oblique", ORANGE, "o", _by_size(partial(_oblique, dtree.ObliqueTreeClassifier))),
        Series("optimized", GREEN, "o", _by_size(dtree.OptimizedTreeClassifier)),
        Series("CART", BLUE, "o", _by_size(dtree.DecisionTreeClassifier)),
        Series("oblique, default", ORANGE, "*", [dtree.ObliqueTreeClassifier()]),
        Series('CART, "cv"', BLUE, "*", [dtree.DecisionTreeClassifier(pruning="cv")]),
        Series("C4.5", DARK, "*", [dtree.C45Classifier()]),
        Series("scikit-learn", GREY, "x", _by_size(greedy), True),
        Series("STreeD, depths 2 and 3", GREY, "s", optimal, True),
        Series("STree", GREY, "D", [Stree(random_state=0)], True),
    ]


def regressors() -> list[Series]:
    greedy = partial(scikit_learn.DecisionTreeRegressor, random_state=0)
    return [
        Series("linear leaves", PINK, "o", _by_size(dtree.LinearTreeRegressor)),
        Series("oblique", ORANGE, "o", _by_size(partial(_oblique, dtree.ObliqueTreeRegressor))),
        Series("optimized", GREEN, "o", _by_size(dtree.OptimizedTreeRegressor)),
        Series("CART", BLUE, "o", _by_size(dtree.DecisionTreeRegressor)),
        Series("oblique, default", ORANGE, "*", [dtree.ObliqueTreeRegressor()]),
        Series('CART, "cv"', BLUE, "*", [dtree.DecisionTreeRegressor(pruning="cv")]),
        Series("scikit-learn", GREY, "x", _by_size(greedy), True),
    ]


def _point(model: Any, splits: list[Dataset]) -> tuple[float, float]:
    """Return the geometric mean of the leaves, and the mean held-out score in percent."""
    leaves, scores = [], []
    for data in splits:
        model.fit(data.X, data.y)
        leaves.append(model.nodes_leaves()[1] if isinstance(model, Stree) else model.get_n_leaves())
        scores.append(model.score(data.X_test, data.y_test))
    return float(np.exp(np.log(leaves).mean())), 100 * float(np.mean(scores))


def measure(learners: list[Series], tables: dict[str, Table]) -> list[np.ndarray]:
    """Return the leaves and the scores of each series."""
    raw = [data for table in tables.values() for data in folds(*at_most(MAX_ROWS, *table.load()))]
    numeric, curves = [standardised(data) for data in raw], []
    for series in learners:
        with warnings.catch_warnings(action="ignore" if series.is_peer else "default"):
            points = [_point(model, numeric if series.is_peer else raw) for model in series.models]
        print(f"{series.name:24}", *(f"{n:5.1f}: {score:.1f}" for n, score in points), flush=True)
        curves.append(np.transpose(points))
    return curves


def plot(axes: Axes, title: str, learners: list[Series], curves: list[np.ndarray]) -> None:
    for series, (leaves, scores) in zip(learners, curves, strict=True):
        line = "none" if len(leaves) == 1 else "dashed" if series.is_peer else "solid"
        size = 11 if series.marker == "*" else 4.5
        style = {"color": series.colour, "marker": series.marker, "markersize": size}
        axes.plot(leaves, scores, linestyle=line, label=series.name, **style)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("leaves")
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.grid(color="#EAECEF")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.frontier", description=__doc__)
    parser.add_argument("image", type=Path, nargs="?", default=Path("docs/images/frontier.svg"))
    image = parser.parse_args().image
    panels = {
        "Held-out accuracy, %": (classifiers(), CLASSES["report"]),
        "Held-out R², %": (regressors(), REGRESSION["report"]),
    }
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 4.4), layout="constrained")
        for axes, (title, (learners, tables)) in zip(
            figure.subplots(1, 2), panels.items(), strict=True
        ):
            plot(axes, f"{title}, on {len(tables)} tables", learners, measure(learners, tables))
        figure.savefig(image, metadata={"Date": None})


if __name__ == "__main__":
    main()
