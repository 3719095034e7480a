"""How an estimator is saved, pickled and copied. The work is imported on first use."""

import os
from collections.abc import Mapping
from typing import IO, Any, ClassVar, Self

from dtree.model import FittedModel, ModelHolder
from dtree.parameters import Allowed, Parameterised, check_parameters

File = str | os.PathLike[str] | IO[bytes]


class Storable(Parameterised, ModelHolder):
    """Gives an estimator `save`, and pickles that hold the same versioned state."""

    _allowed: ClassVar[dict[str, tuple[Allowed, ...]]]

    def save(self, path: File) -> None:
        """Write the parameters and fitted attributes to a file that `dtree.load` reads.

        The file holds no pickle. Given a path, it replaces an older file whole or not at all.

        Parameters
        ----------
        path : str, path-like or binary file
            Where to write, by convention ``*.dtree``. An open file is left open.
        """
        from dtree.storage.file import write

        name, state = type(self).__name__, self.__getstate__()
        check_parameters(self, self._allowed)
        if not type(self).__module__.startswith("dtree."):
            raise TypeError(
                f"A model file holds no code, so it cannot hold the subclass {name}. Pickle it "
                "instead."
            )
        attributes = {key: own for key, own in state["attributes"].items() if self._is_saved(key)}
        write(name, state | {"attributes": attributes}, path)

    def _is_saved(self, name: str) -> bool:
        """Return whether a model file may hold an attribute."""
        is_fitted = name.endswith("_") and not name.startswith("_")
        return name in self._defaults() or (is_fitted and name not in ("tree_", "schema_"))

    @classmethod
    def _from_file(cls, state: Mapping[str, Any]) -> Self:
        estimator = cls()
        for name in state["attributes"]:
            if not estimator._is_saved(name):
                raise ValueError(f"{cls.__name__} has no attribute {name!r}")
        estimator._restore(state)
        check_parameters(estimator, cls._allowed)
        return estimator

    def _restore(self, state: Mapping[str, Any]) -> None:
        from dtree.storage.state import restore

        attributes, model = restore(type(self).__name__, state)
        # A parameter that is newer than the state takes its default.
        defaults = {name: own for name, own in self._defaults().items() if not hasattr(self, name)}
        vars(self).update(defaults | attributes)
        if model is not None:
            self._check_restored(model)
            self._model = model

    def _check_restored(self, model: FittedModel) -> None:
        """Raise ValueError if the estimator could not have fitted such a model."""

    def __getstate__(self) -> dict[str, Any]:
        from dtree.storage.state import state_of

        attributes = dict(vars(self))
        return state_of(attributes, attributes.pop("_model", None))

    def __setstate__(self, state: dict[str, Any]) -> None:
        from dtree.storage.state import check_version, reported_as_damage

        subject = f"The pickled {type(self).__name__}"
        check_version(state.get("version"), subject)
        with reported_as_damage(subject):
            self._restore(state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))  # the tree is immutable, and needs no second check
        return twin
