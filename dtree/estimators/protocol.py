"""What scikit-learn expects of an estimator, importing it only when it asks."""


def not_fitted(estimator: object) -> Exception:
    """Return the error for using an estimator before `fit`: scikit-learn's, if it is installed."""
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        NotFittedError = type("NotFittedError", (ValueError, AttributeError), {})
    return NotFittedError(
        f"This {type(estimator).__name__} instance is not fitted yet. "
        "Call 'fit' with appropriate arguments before using this estimator."
    )
