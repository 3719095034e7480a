"""A model as the source of one function."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dtree.export.deploy.code.emitter import Emitter
from dtree.export.deploy.code.languages import LANGUAGES, LanguageName
from dtree.export.deploy.request import chosen_answer, given_names
from dtree.model import ModelHolder, fitted_model


def export_code(
    model: ModelHolder,
    language: LanguageName = "python",
    *,
    name: str = "predict",
    probability_of: Any = None,
    output: int | None = None,
    leaf: bool = False,
    feature_names: Sequence[str] | Mapping[Any, str] | None = None,
) -> str:
    """Return the source of one function that equals `predict` on a row, with no dependency.

    In Python and JavaScript the function takes the row: by column name or, for a model fitted on
    an array, by position. None, null and NaN are missing. In C it takes the array ``numbers`` and,
    if the tree tests text, the array ``texts``, both by the column's position, with NAN and NULL
    for missing values and with dates, times and durations in microseconds.

    Parameters
    ----------
    model : estimator
        A fitted model.
    language : {"python", "c", "javascript"}, default="python"
        The language of the source.
    name : str, default="predict"
        The function's name.
    probability_of : label, optional
        Give this class's probability in place of the predicted label.
    output : int, optional
        Which output to give, if the model has several.
    leaf : bool, default=False
        Give the number of the row's node, as `apply` does, in place of the prediction.
    feature_names : sequence of str, or dict of label to str, optional
        The row's names for the columns, in place of the labels in training.

    Returns
    -------
    str
        The source. Save it as UTF-8.

    Raises
    ------
    ValueError
        If the language cannot hold a category or label of the model.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeRegressor().fit([[1], [2], [3]], [10, 20, 20])
    >>> print(dtree.export_code(model, "c", feature_names=["size"]))
    #include <math.h>
    #include <string.h>
    <BLANKLINE>
    double predict(const double *numbers) {
        double size = numbers[0];
        if (size <= 1.5) {
            return 10.0;
        }
        return 20.0;
    }
    """
    fitted = fitted_model(model)
    if not isinstance(language, str) or language not in LANGUAGES:
        raise ValueError(f"language must be one of {list(LANGUAGES)}, not {language!r}.")
    syntax = LANGUAGES[language]
    if (
        not isinstance(name, str)
        or not re.fullmatch(r"(?a)[^\W\d]\w*", name)
        or name in syntax.reserved
    ):
        raise ValueError(f"name must be an identifier that {language} has free, not {name!r}.")
    answer = chosen_answer(fitted, probability_of, output, leaf)
    names: Sequence[Any] | None = given_names(fitted.schema, feature_names)
    if names and feature_names is None and syntax.has_objects:
        names = fitted.schema.labels
    return Emitter(fitted, syntax, names, answer).function(name)
