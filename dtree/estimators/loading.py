"""A model file to the estimator that it names."""

from dtree.estimators.base import TreeEstimator
from dtree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.estimators.linear import LinearTreeRegressor
from dtree.estimators.multiway import C45Classifier, ID3Classifier
from dtree.estimators.oblique import ObliqueTreeClassifier, ObliqueTreeRegressor
from dtree.estimators.optimized import OptimizedTreeClassifier, OptimizedTreeRegressor
from dtree.estimators.storable import File

_ESTIMATORS = (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    LinearTreeRegressor,
    ObliqueTreeClassifier,
    ObliqueTreeRegressor,
    OptimizedTreeClassifier,
    OptimizedTreeRegressor,
)


def load(path: File) -> TreeEstimator:
    """Read a model that `save` wrote.

    The file holds no code, and everything in it is checked before the model is returned.

    Parameters
    ----------
    path : str, path-like or binary file
        The model file. An open file is read from its position to the end of the model.

    Returns
    -------
    estimator
        A model of the saved class, with its parameters and fitted attributes.

    Raises
    ------
    ValueError
        If the file is no model file, is truncated or altered, or needs a newer dtree.

    Examples
    --------
    >>> import dtree, io
    >>> file = io.BytesIO()
    >>> dtree.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"]).save(file)
    >>> dtree.load(io.BytesIO(file.getvalue())).predict([[1]]).tolist()
    ['yes']
    """
    from dtree.storage.file import read

    return read(path, {kind.__name__: kind._from_file for kind in _ESTIMATORS})
