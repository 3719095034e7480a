"""The search for a better small tree, beside greedy growth and the optimal-tree packages.

The first jobs need ``--optimal-sets``: a folder with the 15 UCI training files of the ConTree
repository, each as NAME.npz with the arrays X and y.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtree
from bench import RELEASE, Job, options
from bench.data import Dataset, synthetic
from bench.job import Figures
from bench.peers import held_out
from bench.tables import CLASSES, NOISY, REGRESSION, folds

SIZES = {"depth 3": {"max_depth": 3}, "16 leaves": {"max_leaf_nodes": 16}}
CONTREE_SECONDS = 10  # for each table; it then returns its best tree so far

Tables = dict[str, tuple[Any, np.ndarray]]


def _published() -> Tables:
    files = {path.stem: np.load(path) for path in Path(options.optimal_sets).glob("*.npz")}
    return {name: (files[name]["X"], files[name]["y"]) for name in sorted(files)}


def _fresh(groups: Any, group: str = "report") -> Tables:
    return {name: table.load() for name, table in groups[group].items()}


def _dtree(kind: str, y: np.ndarray, **parameters: Any) -> Any:
    task = "Regressor" if y.dtype.kind == "f" else "Classifier"
    return getattr(dtree, f"{kind}Tree{task}")(**parameters)


def _contree(_: np.ndarray) -> Any:
    from pycontree import ConTree

    return ConTree(max_depth=3, time_limit=CONTREE_SECONDS)


def _streed(n_thresholds: int, _: np.ndarray) -> Any:
    from pystreed import STreeDClassifier

    return STreeDClassifier(max_depth=3, n_thresholds=n_thresholds)


def _fit_each(make: Callable[[np.ndarray], Any], tables: Tables) -> list[Any]:
    models = [make(y) for _, y in tables.values()]
    for model, (X, y) in zip(models, tables.values(), strict=True):
        model.fit(X, y)
    return models


def _training_accuracy(models: list[Any], tables: Tables) -> Figures:
    hits = [model.predict(X) == y for model, (X, y) in zip(models, tables.values(), strict=True)]
    return {"training accuracy, %": f"{100 * np.mean([own.mean() for own in hits]):.2f}"}


def _score(model: Any, data: Dataset, as_auc: bool) -> float:
    from sklearn.metrics import roc_auc_score

    model.fit(data.X, data.y)
    if not as_auc:
        return model.score(data.X_test, data.y_test)
    shares = model.predict_proba(data.X_test)
    return roc_auc_score(
        data.y_test, shares[:, 1] if shares.shape[1] == 2 else shares, multi_class="ovr"
    )


def _gains(size: dict[str, int], settings: dict[str, Any], tables: Tables) -> Figures:
    as_auc, gains = settings.get("objective") == "probability", {}
    for name, (X, y) in tables.items():
        found, greedy = _dtree("Optimized", y, **size, **settings), _dtree("Decision", y, **size)
        pairs = [_score(found, data, as_auc) - _score(greedy, data, as_auc) for data in folds(X, y)]
        gains[name] = 100 * np.mean(pairs)
    worst, values = min(gains, key=gains.get), [*gains.values()]
    return {
        "sets": len(values),
        "mean gain": np.mean(values),
        "median gain": np.median(values),
        "least gain": f"{gains[worst]:.2f} ({worst})",
    }


def _held_out_job(name: str, tables: Callable[[], Tables], *variants: dict[str, Any]) -> Job:
    contenders = {
        ", ".join(
            ["dtree", label, *(f"{key}={value!r}" for key, value in settings.items())]
        ): partial(_gains, size, settings)
        for settings in ({}, *variants)
        for label, size in SIZES.items()
    }
    return Job(f"held-out points over the greedy tree, {name}", tables, contenders, timed=False)


def _training_jobs() -> Iterator[Job]:
    def fits(kind: str, depth: int, **settings: Any) -> Callable[[Tables], list[Any]]:
        return partial(_fit_each, partial(_dtree, kind, max_depth=depth, **settings))

    job = partial(Job, data=_published, figures=_training_accuracy)
    for depth in (3, 2):
        peers = {RELEASE: fits("Decision", depth)}
        if depth == 3:
            peers["pycontree"] = partial(_fit_each, _contree)
        yield job(
            f"thorough, guard off, depth {depth}",
            contenders={"dtree": fits("Optimized", depth, effort="thorough", min_evidence=0)}
            | peers,
            targets={RELEASE: 1 / 10, "pycontree": 100},
        )
    peers = {f"pystreed, {n} thresholds": partial(_fit_each, partial(_streed, n)) for n in (5, 10)}
    yield job(
        "fast, depth 3",
        contenders={"dtree": fits("Optimized", 3), RELEASE: fits("Decision", 3)} | peers,
        targets=dict.fromkeys(peers, 20),
    )


def _fit_large(kind: str, data: Dataset, **settings: Any) -> Any:
    return _dtree(kind, data.y, max_leaf_nodes=16, **settings).fit(data.X, data.y)


def jobs() -> Iterator[Job]:
    if options.optimal_sets:
        yield from _training_jobs()
        yield _held_out_job("published sets", _published)
    yield _held_out_job("fresh classes", partial(_fresh, CLASSES))
    yield _held_out_job(
        "fresh regression",
        partial(_fresh, REGRESSION),
        {"shrinkage": None},
        {"effort": "thorough", "min_evidence": 0},
    )
    yield _held_out_job(
        "noisy or small", partial(_fresh, NOISY, "second report"), {"objective": "probability"}
    )
    for name, n_classes in (("two classes", 2), ("regression", None)):
        yield Job(
            f"1M x 28, 16 leaves, {name}",
            partial(synthetic, 1_000_000, 28, n_classes),
            {
                "dtree": partial(_fit_large, "Optimized"),
                "dtree, thorough": partial(_fit_large, "Optimized", effort="thorough"),
                "dtree, greedy": partial(_fit_large, "Decision"),
                RELEASE: partial(_fit_large, "Decision"),
            },
            {RELEASE: 1 / 3},
            figures=held_out,
        )
