"""Fitting: data that could defeat the fast path, 300,000 x 28, depth 10."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench import RELEASE, Contender, Job
from bench.data import Dataset, synthetic
from bench.peers import dtree_cart, leaves, sklearn_cart
from bench.suites.options import sparse
from bench.suites.shapes import iris

ordinary = partial(synthetic, 300_000, 28)


def pure_noise(n_classes: int | None) -> Dataset:
    return ordinary(n_classes, noise=1e6)


def sorted_columns() -> Dataset:
    data = ordinary()
    X = np.sort(data.X, axis=0)
    X[:, 1::2] = X[::-1, 1::2]
    return replace(data, X=X, y=data.y[np.argsort(data.X[:, 0])])


def half_constant() -> Dataset:
    return ordinary().map_features(lambda X: X * (np.arange(X.shape[1]) % 2 == 0))


def heavy_tailed() -> Dataset:
    data = ordinary(None)
    return replace(data, y=data.y + np.random.default_rng(1).standard_cauchy(len(data.y)))


def rare_counts() -> Dataset:
    data = ordinary(None)
    return replace(data, y=1.0 * (np.random.default_rng(1).random(len(data.y)) < 0.001))


def jobs() -> Iterator[Job]:
    fit = dtree_cart(max_depth=10)
    for name, data in {
        "pure-noise labels": partial(pure_noise, 2),
        "pure-noise target": partial(pure_noise, None),
        "every column sorted, up or down": sorted_columns,
        "half of the columns constant": half_constant,
        "float64": partial(ordinary, dtype=np.float64),
    }.items():
        usual = Contender(fit.run, lambda data: ordinary(None if data.is_regression else 2))
        contenders = {
            "dtree": fit,
            "dtree, ordinary data": usual,
            "scikit-learn": sklearn_cart(max_depth=10),
            RELEASE: fit,
        }
        yield Job(name, data, contenders, {"scikit-learn": 15, RELEASE: 1 / 1.15}, leaves)
    for name, data, own in [
        ("ten classes of pure noise", partial(pure_noise, 10), fit),
        ("a target with Cauchy noise", heavy_tailed, fit),
        (
            "poisson, one count in 1,000 rows",
            rare_counts,
            dtree_cart(criterion="poisson", max_depth=10),
        ),
        ("sparse, 200,000 x 1,000 at 2%", partial(sparse, 200_000, 1000, 0.02), fit),
        ("iris, 150 x 4", iris, fit),
    ]:
        yield Job(name, data, {"dtree": own, RELEASE: own}, {RELEASE: 1 / 1.05}, leaves)
