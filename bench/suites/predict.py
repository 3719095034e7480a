"""Predicting: 1M x 28 float32, every contender running the same tree."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import dtree
from bench import Contender, Job
from bench.data import synthetic
from bench.runtimes import Predictor, in_onnxruntime, in_xgboost

Fitted = tuple[Any, np.ndarray]


@cache
def fitted(max_depth: int | None) -> Fitted:
    """Return a tree and a million rows like its own, but not the same."""
    data = synthetic(2_000_000, 28)
    half = len(data.y) // 2
    model = dtree.DecisionTreeClassifier(max_depth=max_depth).fit(data.X[:half], data.y[:half])
    return model, data.X[half:].copy()


def one_row() -> Fitted:
    model, X = fitted(10)
    return model, X[:1]


def calling(method: str, convert: Callable[[Any], Any] = lambda model: model) -> Contender:
    def prepare(data: Fitted) -> Callable[[], Any]:
        return partial(getattr(convert(data[0]), method), data[1])

    return Contender(lambda call: call(), prepare)


def runtime(convert: Callable[[Any], Predictor]) -> Contender:
    def prepare(data: Fitted) -> Callable[[], Any]:
        model, X = data
        call = partial(convert(model), X)
        np.testing.assert_allclose(call().ravel(), model.predict_proba(X)[:, 1], atol=1e-6)
        return call

    return Contender(lambda call: call(), prepare)


def compile_to_bytecode() -> None:
    """Do for a checkout what pip does for an installed package."""
    compileall.compile_dir(dtree.__path__[0], quiet=1)


def importing(module: str) -> Contender:
    return Contender(
        lambda _: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
    )


def contenders(method: str) -> dict[str, Contender]:
    return {
        "dtree": calling(method),
        "scikit-learn": calling(method, lambda model: dtree.to_sklearn(model)),
    }


def jobs() -> Iterator[Job]:
    runtimes = {"XGBoost": runtime(in_xgboost), "onnxruntime": runtime(in_onnxruntime)}
    for size, max_depth in {"depth 10": 10, "fully grown": None}.items():
        data = partial(fitted, max_depth)
        twice = dict.fromkeys(runtimes, 2)
        yield Job(f"predict, {size}", data, contenders("predict") | runtimes, twice)
        yield Job(f"predict_proba, {size}", data, contenders("predict_proba") | runtimes)
        for method in "apply", "decision_path":
            yield Job(f"{method}, {size}", data, contenders(method))
    yield Job("predict, one row", one_row, contenders("predict") | runtimes, {"scikit-learn": 15})
    fitted.cache_clear()
    imports = {name: importing(name) for name in ("dtree", "numpy", "sklearn.tree")}
    yield Job("start Python and import", compile_to_bytecode, imports, {"numpy": 1 / 1.5})
