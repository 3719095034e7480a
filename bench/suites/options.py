"""Fitting: scikit-learn's options, 200,000 x 20, depth 12 unless stated."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench import Job, scaled
from bench.data import Dataset, synthetic
from bench.peers import both_carts, dtree_cart, held_out

classes = partial(synthetic, 200_000, 20)
numbers = partial(classes, None)


def counts() -> Dataset:
    data, rng = numbers(), np.random.default_rng(0)
    y, y_test = (rng.poisson(np.exp(y / 2)).astype(float) for y in (data.y, data.y_test))
    return replace(data, y=y, y_test=y_test)


def three_outputs(n_classes: int | None) -> Dataset:
    def widen(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        others = X[:, 1:3] * X[:, 4:6] + y[:, None]
        return np.column_stack([y, others if n_classes is None else others > 0.5])

    data = classes(n_classes)
    return replace(data, y=widen(data.X, data.y), y_test=widen(data.X_test, data.y_test))


def sparse(n_rows: int, n_columns: int, density: float) -> Dataset:
    """Return CSC rows, as scikit-learn advises, whose label is a vote of their stored values."""
    from scipy.sparse import random_array

    n_rows, rng = scaled(n_rows), np.random.default_rng(0)
    shape = (n_rows + n_rows // 10, n_columns)
    X = random_array(shape, density=density, format="csr", dtype=np.float32, rng=rng)
    votes = X @ (rng.standard_normal(n_columns) / np.sqrt(np.arange(1, n_columns + 1)))
    y = votes > np.median(votes)
    return Dataset(X[:n_rows].tocsc(), y[:n_rows], X[n_rows:], y[n_rows:])


# Name, data, parameters, and the target against scikit-learn.
CASES = [
    ("log_loss", classes, {"criterion": "log_loss"}, 5),
    ("absolute_error", numbers, {"criterion": "absolute_error"}, 5),
    ("poisson", counts, {"criterion": "poisson"}, 5),
    ('max_features="sqrt"', classes, {"max_features": "sqrt"}, 2),
    ("max_features=0.5", classes, {"max_features": 0.5}, 2),
    ('splitter="random"', classes, {"splitter": "random"}, 2),
    ("max_leaf_nodes=32, any depth", classes, {"max_leaf_nodes": 32, "max_depth": None}, 5),
    ("max_leaf_nodes=1000, any depth", classes, {"max_leaf_nodes": 1000, "max_depth": None}, 5),
    ("min_weight_fraction_leaf=0.001", classes, {"min_weight_fraction_leaf": 0.001}, 5),
    ("min_impurity_decrease=1e-4", classes, {"min_impurity_decrease": 1e-4}, 5),
    ("fractional size limits", classes, {"min_samples_leaf": 1e-3, "min_samples_split": 5e-3}, 5),
    ("monotonic_cst", numbers, {"monotonic_cst": [1, 0, 0, -1] * 5}, 5),
    ("ccp_alpha=1e-4", classes, {"ccp_alpha": 1e-4}, 5),
    ('class_weight="balanced"', classes, {"class_weight": "balanced"}, 5),
    ("three outputs, classes", partial(three_outputs, 2), {}, 5),
    ("three outputs, regression", partial(three_outputs, None), {}, 5),
    ("sparse, 200,000 x 1,000 at 2%", partial(sparse, 200_000, 1000, 0.02), {}, 5),
]


def jobs() -> Iterator[Job]:
    for name, data, parameters, target in CASES:
        contenders = both_carts(**{"max_depth": 12} | parameters)
        yield Job(name, data, contenders, {"scikit-learn": target}, held_out)
    huge = partial(
        Job,
        data=partial(sparse, 100_000, 50_000, 0.001),
        figures=held_out,
        memory=True,
        max_bytes=lambda _: 1e9,
    )
    name = "sparse, 100,000 x 50,000 at 0.1%"
    yield huge(name, contenders=both_carts(max_depth=12), targets={"scikit-learn": 5})
    yield huge(f"{name}, depth 100", contenders={"dtree": dtree_cart(max_depth=100)})
