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

from dtree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.estimators.multiway import C45Classifier, ID3Classifier
from dtree.estimators.oblique import ObliqueTreeClassifier, ObliqueTreeRegressor

if TYPE_CHECKING:
    pass

# Public names whose modules load on first use, to keep `import dtree` quick.
_LAZY: dict[str, str] = {
}

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "ObliqueTreeClassifier",
    "ObliqueTreeRegressor",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dtree' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
