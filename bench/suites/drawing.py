"""Reading and drawing: one large tree against ten trees of a tenth of its leaves."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import dtree
from bench import RELEASE, Contender, Job, scaled

N_COLUMNS = 8
SMALL_TEN_TIMES = "dtree, a tenth of the leaves, 10 times"


@cache
def fitted(learner: type, n_leaves: int) -> Any:
    """Return a regression tree with a leaf for each row."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_leaves, N_COLUMNS)).astype(np.float32)
    return learner().fit(X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_leaves))


def whole_text(library: Any, model: Any) -> str:
    return library.export_text(model, max_depth=model.get_depth())


def plotted(library: Any, model: Any) -> Any:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    return library.plot_tree(model, ax=FigureCanvasAgg(Figure()).figure.add_subplot())


def calling(name: str, *arguments: Any) -> Callable[[Any, Any], Any]:
    return lambda library, model: getattr(library, name)(model, *arguments)


def job(
    name: str,
    export: Callable[[Any, Any], Any],
    n_leaves: int,
    has_peer: bool,
    is_linear: bool = True,
) -> Job:
    """Linear growth gives the two dtree rows a ratio near 1, and quadratic growth one of 0.1."""
    ours = partial(fitted, dtree.DecisionTreeRegressor)

    def ten_times(model: Any) -> None:
        for _ in range(10):
            export(dtree, model)

    def theirs(n_leaves: int) -> Callable[[], Any]:
        from sklearn import tree

        return partial(export, tree, fitted(tree.DecisionTreeRegressor, n_leaves))

    contenders = {"dtree": Contender(partial(export, dtree), ours)}
    targets = {}
    if is_linear:
        targets[SMALL_TEN_TIMES] = 0.5
        contenders[SMALL_TEN_TIMES] = Contender(ten_times, lambda n_leaves: ours(n_leaves // 10))
    if name.startswith("export_text"):
        contenders[RELEASE], targets[RELEASE] = contenders["dtree"], 1 / 1.05
    if has_peer:
        targets["scikit-learn"] = 2
        contenders["scikit-learn"] = Contender(lambda call: call(), theirs)
    size = partial(scaled, n_leaves)
    return Job(f"{name}, {n_leaves:,} leaves", size, contenders, targets)


def leaf_table_job(n_rows: int) -> Job:
    """Time a holdout's table against a group-by on its leaves."""

    def judged(n_rows: int) -> tuple[Any, np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, N_COLUMNS)).astype(np.float32)
        y = X[:, 0] + rng.normal(size=n_rows) > 2
        return dtree.DecisionTreeClassifier(max_depth=6).fit(X[::10], y[::10]), X, y

    def grouping(n_rows: int) -> Callable[[], Any]:
        import pandas as pd

        model, X, y = judged(n_rows)
        return lambda: pd.Series(y).groupby(model.apply(X)).agg(["size", "sum", "mean"])

    contenders = {
        "dtree": Contender(lambda data: dtree.leaf_table(*data, event=True), judged),
        "apply and pandas": Contender(lambda call: call(), grouping),
    }
    return Job(f"leaf_table, {n_rows:,} rows", partial(scaled, n_rows), contenders, {})


def jobs() -> Iterator[Job]:
    yield job("export_text", whole_text, 100_000, True)
    yield job("export_text, top levels", calling("export_text"), 100_000, True, is_linear=False)
    yield job("export_text", whole_text, 100, True, is_linear=False)
    yield job("export_graphviz", calling("export_graphviz"), 100_000, True)
    for name in ("export_rules", "export_svg", "export_html"):
        yield job(name, calling(name), 100_000, False)
    yield job("explain", calling("explain", [0.0] * N_COLUMNS), 100_000, False)
    yield leaf_table_job(1_000_000)
    # matplotlib keeps several objects for each box, so its sizes are smaller.
    yield job("plot_tree", plotted, 10_000, False)
    yield job("plot_tree", plotted, 500, True)
