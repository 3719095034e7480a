"""Fast, exact decision trees from raw data frames."""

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

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
]
