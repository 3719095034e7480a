"""Fast, exact decision trees from raw data frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

try:
    from dtree._core import matrix as _kernel  # noqa: F401
except ImportError as error:
    raise ImportError(
        "dtree's kernels are not compiled. Run `pip install -e .` in the checkout, or import an "
        "installed dtree from another folder."
    ) from error

from dtree import pruning
from dtree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.estimators.multiway import C45Classifier, ID3Classifier
from dtree.estimators.oblique import ObliqueTreeClassifier, ObliqueTreeRegressor
from dtree.measures import entropy, gini, score_splits

if TYPE_CHECKING:
    from dtree.export.explanation import explain
    from dtree.export.graphviz import export_graphviz
    from dtree.export.html import export_html
    from dtree.export.onnx import export_onnx
    from dtree.export.plot import plot_pruning_path, plot_tree
    from dtree.export.rules import export_rules
    from dtree.export.scikit_learn import to_sklearn
    from dtree.export.sql import export_sql
    from dtree.export.svg import export_svg
    from dtree.export.text import export_text
    from dtree.storage.file import load

# Public names whose modules load on first use, to keep `import dtree` quick.
_LAZY: dict[str, str] = {
    "explain": "dtree.export.explanation",
    "export_graphviz": "dtree.export.graphviz",
    "export_html": "dtree.export.html",
    "export_onnx": "dtree.export.onnx",
    "export_rules": "dtree.export.rules",
    "export_sql": "dtree.export.sql",
    "export_svg": "dtree.export.svg",
    "export_text": "dtree.export.text",
    "load": "dtree.storage.file",
    "plot_pruning_path": "dtree.export.plot",
    "plot_tree": "dtree.export.plot",
    "to_sklearn": "dtree.export.scikit_learn",
}

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "ObliqueTreeClassifier",
    "ObliqueTreeRegressor",
    "entropy",
    "explain",
    "export_graphviz",
    "export_html",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_text",
    "gini",
    "load",
    "plot_pruning_path",
    "plot_tree",
    "pruning",
    "score_splits",
    "to_sklearn",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dtree' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
