"""C4.5, ID3 and pruning."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtree
from bench import Contender, Job, scaled
from bench.data import Dataset, synthetic
from bench.job import Figures, SelfTimed
from bench.peers import dtree_cart, held_out
from dtree.pruning import CostComplexity, EntropyLoss, ErrorBased, ReducedError

WEKA = Path("/usr/share/java/weka.jar")  # Debian's weka


@dataclass(frozen=True)
class _J48Report:
    accuracy: float
    leaves: int


def _write_arff(path: Path, X: np.ndarray, y: np.ndarray) -> None:
    columns = [f"@attribute x{index} numeric" for index in range(X.shape[1])]
    header = "\n".join(["@relation bench", *columns, "@attribute y {0,1}", "@data"])
    # 17 digits give Weka the very numbers that dtree sees.
    np.savetxt(path, np.column_stack([X, y]), "%.17g", ",", header=header, comments="")


def _j48(data: Dataset) -> SelfTimed:
    """Run J48 with its defaults. Its time leaves out starting Java and reading the files."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        _write_arff(train, data.X, data.y)
        _write_arff(test, data.X_test, data.y_test)
        java = ["java", "-Duser.language=en", "-cp", str(WEKA), "weka.classifiers.trees.J48"]
        text = subprocess.check_output([*java, "-t", str(train), "-T", str(test)], text=True)
    seconds, n_right, n_leaves = (
        float(re.findall(rf"{label}[\s:]+([\d.]+)", text)[-1])
        for label in ("to build model", "Correctly Classified Instances", "Number of Leaves")
    )
    return SelfTimed(seconds, _J48Report(n_right / len(data.y_test), int(n_leaves)))


def _c45(data: Dataset) -> Any:
    return dtree.C45Classifier().fit(data.X, data.y)


def _c45_figures(model: Any, data: Dataset) -> Figures:
    if isinstance(model, _J48Report):
        return {"held-out score": model.accuracy, "leaves": model.leaves}
    return held_out(model, data)


def _post_pruning(pruner: Any) -> Contender:
    """Prune a tree that was grown outside the clock."""

    def prepare(data: Dataset) -> Any:
        validates = isinstance(pruner, ReducedError)
        validation = {"X_val": data.X_test, "y_val": data.y_test} if validates else {}
        return partial(dtree_cart().run(data).prune, pruner, **validation)

    return Contender(lambda prune: prune(), prepare)


def _with_gaps(n_rows: int) -> Dataset:
    data = synthetic(n_rows, 28)
    rng = np.random.default_rng(1)
    return data.map_features(
        lambda X: np.where(rng.random(X.shape, np.float32) < 0.1, np.float32("nan"), X)
    )


def _gap_figures(model: Any, data: Dataset) -> Figures:
    return {**held_out(model, data), "depth": model.get_depth()}


def _many_levels() -> Dataset:
    """Return a column of 10,000 levels beside four of five, all of which bear on the label."""
    import pandas as pd

    n_rows, rng = scaled(200_000), np.random.default_rng(0)
    frame, signal = pd.DataFrame(), rng.standard_normal(n_rows + 20_000)
    for index, n_levels in enumerate([5, 5, 10_000, 5, 5]):
        codes = rng.integers(n_levels, size=len(signal))
        signal += rng.standard_normal(n_levels)[codes]
        frame[f"x{index}"] = pd.Categorical.from_codes(codes, [f"v{i}" for i in range(n_levels)])
    y = signal > np.median(signal)
    return Dataset(frame.iloc[:n_rows], y[:n_rows], frame.iloc[n_rows:], y[n_rows:])


def jobs() -> Iterator[Job]:
    yield Job(
        "C4.5 with pruning, 100,000 x 28",
        partial(synthetic, 100_000, 28),
        {"dtree": _c45, "J48": _j48},
        {"J48": 30},
        figures=_c45_figures,
    )
    for kind, n_classes in (("two classes", 2), ("regression", None)):
        yield Job(
            f'pruning="cv", 100,000 x 28, {kind}',
            partial(synthetic, 100_000, 28, n_classes),
            {'dtree, "cv"': dtree_cart(pruning="cv"), "dtree, plain fit": dtree_cart()},
            {"dtree, plain fit": 1 / 7},
            figures=held_out,
        )
    # Both have about 200,000 nodes when fully grown.
    classes, numbers = partial(synthetic, 345_000, 28, 6), partial(synthetic, 100_000, 28, None)
    for kind, data, pruner in [
        ("six classes", classes, ReducedError()),
        ("six classes", classes, EntropyLoss(4.0)),
        ("six classes", classes, ErrorBased(subtree_raising=False)),
        ("six classes", classes, CostComplexity(5e-6)),
        ("regression", numbers, ReducedError()),
        ("regression", numbers, CostComplexity(1e-6)),
    ]:
        yield Job(
            f"{type(pruner).__name__} on a full tree, {kind}",
            data,
            {"dtree, pruning": _post_pruning(pruner), "dtree, growing": dtree_cart()},
            {"dtree, growing": 4},
            figures=lambda model, _: {"nodes": model.tree_.node_count},
        )
    for label, n_rows in (("100,000", 100_000), ("300,000", 300_000), ("1M", 1_000_000)):
        yield Job(
            f"C4.5, 10% of cells missing, {label} x 28",
            partial(_with_gaps, n_rows),
            {"dtree": _c45},
            figures=_gap_figures,
            memory=True,
        )
    yield Job(
        "ID3, 200,000 rows, a column of 10,000 levels",
        _many_levels,
        {"dtree": lambda data: dtree.ID3Classifier().fit(data.X, data.y)},
        figures=held_out,
        memory=True,
    )
