"""Fast, exact decision trees from raw data frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dtree._version import __version__ as __version__

try:
    from dtree._core.table import matrix as _kernel  # noqa: F401
except ImportError as error:
    raise ImportError(
        "dtree's kernels are not compiled. Run `pip install -e .` in the checkout, or import an "
        "installed dtree from another folder."
    ) from error

from dtree import pruning
from dtree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.estimators.linear import LinearTreeRegressor
from dtree.estimators.loading import load
from dtree.estimators.multiway import C45Classifier, ID3Classifier
from dtree.estimators.oblique import ObliqueTreeClassifier, ObliqueTreeRegressor
from dtree.estimators.optimized import OptimizedTreeClassifier, OptimizedTreeRegressor
from dtree.measures import entropy, gini, score_splits

if TYPE_CHECKING:
    from dtree.analysis.leaves import leaf_table
    from dtree.analysis.shap import shap_values
    from dtree.estimators.competing import competing_splits
    from dtree.export.deploy.code import export_code
    from dtree.export.deploy.onnx import export_onnx
    from dtree.export.deploy.scikit_learn import to_sklearn
    from dtree.export.deploy.sql import export_sql
    from dtree.export.describe.explanation import explain
    from dtree.export.describe.rules import export_rules
    from dtree.export.describe.text import export_text
    from dtree.export.draw.graphviz import export_graphviz
    from dtree.export.draw.html import export_html
    from dtree.export.draw.plot import plot_pruning_path, plot_tree
    from dtree.export.draw.svg import export_svg

# Public names whose modules load on first use, to keep `import dtree` quick.
_LAZY: dict[str, str] = {
    "competing_splits": "dtree.estimators.competing",
    "explain": "dtree.export.describe.explanation",
    "export_code": "dtree.export.deploy.code",
    "export_graphviz": "dtree.export.draw.graphviz",
    "export_html": "dtree.export.draw.html",
    "export_onnx": "dtree.export.deploy.onnx",
    "export_rules": "dtree.export.describe.rules",
    "export_sql": "dtree.export.deploy.sql",
    "export_svg": "dtree.export.draw.svg",
    "export_text": "dtree.export.describe.text",
    "leaf_table": "dtree.analysis.leaves",
    "plot_pruning_path": "dtree.export.draw.plot",
    "plot_tree": "dtree.export.draw.plot",
    "shap_values": "dtree.analysis.shap",
    "to_sklearn": "dtree.export.deploy.scikit_learn",
}

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "LinearTreeRegressor",
    "ObliqueTreeClassifier",
    "ObliqueTreeRegressor",
    "OptimizedTreeClassifier",
    "OptimizedTreeRegressor",
    "competing_splits",
    "entropy",
    "explain",
    "export_code",
    "export_graphviz",
    "export_html",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_text",
    "gini",
    "leaf_table",
    "load",
    "plot_pruning_path",
    "plot_tree",
    "pruning",
    "score_splits",
    "shap_values",
    "to_sklearn",
]


if not TYPE_CHECKING:  # a type checker would take every misspelt name for a lazy one

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'dtree' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
