"""Parameters of estimators and pruners: their checks, and scikit-learn's way to get and set."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np


class Allowed(NamedTuple):
    """Some values that a parameter may take."""

    description: str
    accepts: Callable[[Any], bool]


def is_whole(value: Any) -> bool:
    """Return whether a value is of an integer type."""
    return type(value) is int or isinstance(value, Integral)


def _span(least: float, most: float) -> str:
    return f"in the range [{least}, {most}{')' if most == math.inf else ']'}"


def whole(least: int, most: float = math.inf) -> Allowed:
    """Allow the integers in a range."""
    return Allowed(
        f"an int {_span(least, most)}",
        lambda value: is_whole(value) and least <= float(value) <= most,
    )


def real(least: float, most: float = math.inf) -> Allowed:
    """Allow the finite numbers in a closed range."""
    return Allowed(
        f"a number {_span(least, most)}",
        lambda value: (
            (type(value) is float or isinstance(value, Real))
            and least <= float(value) <= most
            and value != math.inf
        ),
    )


def fraction(or_one: bool) -> Allowed:
    """Allow the floats above 0 and below, or up to, 1."""
    return Allowed(
        "a float in the range (0.0, 1.0" + ("]" if or_one else ")"),
        lambda value: (
            isinstance(value, Real)
            and not is_whole(value)
            and (0 < float(value) < 1 or (or_one and value == 1))
        ),
    )


def one_of(*names: str) -> Allowed:
    """Allow some strings."""
    return Allowed(
        ", ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names
    )


NONE = Allowed("None", lambda value: value is None)
BOOL = Allowed("a bool", lambda value: isinstance(value, int | np.bool_))
SHARED = {
    "max_depth": (NONE, whole(1)),
    "min_weight_fraction_leaf": (real(0, 0.5),),
    "random_state": (
        NONE,
        whole(0, 2**32 - 1),
        Allowed("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
        Allowed("a Generator", lambda value: isinstance(value, np.random.Generator)),
    ),
    "shrinkage": (
        NONE,
        one_of("auto"),
        Allowed(real(0).description, lambda value: real(0).accepts(value) and value is not True),
    ),
    "max_bins": (NONE, whole(2, 65535)),
    "n_jobs": (NONE, Allowed("an int other than 0", lambda value: is_whole(value) and value != 0)),
    "verbose": (BOOL,),
}


def check_parameters(
    owner: object, rules: dict[str, tuple[Allowed, ...]], owner_name: str | None = None
) -> None:
    """Raise ValueError for the first of the owner's attributes that its rule does not allow."""
    for name, options in rules.items():
        value = getattr(owner, name)
        for option in options:
            if option.accepts(value):
                break
        else:
            allowed = " or ".join(option.description for option in options)
            raise ValueError(
                f"The {name!r} parameter of {owner_name or type(owner).__name__} must be "
                f"{allowed}. Got {value!r} instead."
            )


def draw_seed(random_state: Any) -> int:
    """Return a seed for the kernels. None draws from NumPy's global state, as scikit-learn does."""
    if is_whole(random_state):
        return int(random_state)
    source = np.random if random_state is None else random_state
    return int.from_bytes(source.bytes(8), "little")


@cache
def _defaults_of(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters
    return {name: parameters[name].default for name in sorted(parameters)}


class Parameterised:
    """An object whose constructor arguments are attributes of the same names."""

    def _defaults(self) -> dict[str, Any]:
        cls: type = type(self)
        return _defaults_of(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name and, if `deep`, their own as ``outer__inner``."""
        parameters = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(parameters.items()) if deep else ():
            if isinstance(value, Parameterised):
                parameters |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, which may be nested as ``outer__inner``, and return the object."""
        for key in sorted(parameters, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in self._defaults():
                raise ValueError(
                    f"Invalid parameter {name!r} for estimator {self}. "
                    f"Valid parameters are: {list(self._defaults())}."
                )
            if not inner:
                setattr(self, name, parameters[key])
            elif isinstance(outer := getattr(self, name), Parameterised):
                outer.set_params(**{inner: parameters[key]})
            else:
                raise ValueError(f"Cannot set {key!r}: {name}={outer!r} has no parameters.")
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(self._defaults()[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
