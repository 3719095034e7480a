"""What a model remembers about its input columns and its classes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .facts import Facts, find_facts
from .labels import Labels, are_labels, are_names
from .spelling import interval_key, spelling_key
from .table import Table

Kind = Literal["number", "boolean", "category", "date", "datetime", "time", "duration"]


@dataclass(frozen=True)
class Column:
    """How one column's values become the numbers that a tree tests.

    Attributes
    ----------
    kind : str
        ``"number"``: as given. ``"boolean"``: 0 and 1. ``"category"``: the index in `categories`.
        ``"date"`` and ``"datetime"``: microseconds since 1970-01-01 (UTC if there is a zone).
        ``"time"``: microseconds since midnight. ``"duration"``: microseconds.
    categories : tuple
        The categories as plain Python values: in declared order if the dtype declares them,
        sorted otherwise.
    time_zone : str or None
        The zone that a datetime column had in training.
    ordered : bool
        Whether the dtype declares that `categories` ascend. A tree may then test the index in
        `categories` against a threshold.
    from_text : bool
        Whether training read these numbers, dates or datetimes from text.
    """

    kind: Kind = "number"
    categories: tuple[Any, ...] = ()
    time_zone: str | None = None
    ordered: bool = False
    from_text: bool = False

    @property
    def levels(self) -> tuple[Any, ...]:
        """The same as `categories`."""
        return self.categories

    @cached_property
    def index_of(self) -> dict[Any, int]:
        """The index of each category."""
        return {category: index for index, category in enumerate(self.categories)}

    @cached_property
    def by_spelling(self) -> dict[str, str]:
        """A category of text for each `spelling_key`."""
        return {spelling_key(category): category for category in self.categories}

    @cached_property
    def index_of_interval(self) -> dict[Hashable, int]:
        """The index of each category of text that is an interval, by its `interval_key`."""
        keys = enumerate(map(interval_key, self.categories))
        return {key: index for index, key in keys if key is not None}


NUMBER = Column()
BOOLEAN = Column("boolean")


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on.

    Attributes
    ----------
    n_columns : int
        Number of columns.
    labels : tuple or None
        The column labels as plain Python values, if the input was a frame.
    typed : mapping of int to Column
        The columns that are not plain numbers, by position. Very wide arrays list none.
    blank : frozenset of int
        The columns that had no value in training. They count as numbers and are never split, so
        they may hold anything at prediction.
    lenient : bool
        Whether the model comes from a file of format 1, and so must predict every input that it
        took then: respelt categories only warn, and labels that are not strings need not match.
    facts : mapping of int to Facts
        What the training values of the tested columns were like, where that is known.
    """

    n_columns: int
    labels: Labels | None = None
    typed: Mapping[int, Column] = field(default_factory=dict)
    blank: frozenset[int] = frozenset()
    lenient: bool = False
    facts: Mapping[int, Facts] = field(default_factory=dict)

    def column(self, index: int) -> Column:
        """Return the description of the column at `index`."""
        return self.typed.get(index, NUMBER)

    def name(self, index: int) -> str:
        """Return the printable label of the column at `index`, made up if it had none."""
        return str(self.labels[index]) if self.labels and self.is_labelled else f"feature_{index}"

    def with_facts(
        self, table: Table, columns: Sequence[int], rows: np.ndarray | None = None
    ) -> "Schema":
        """Return a copy with the `facts` of some columns, in some `rows` of the training table."""
        return replace(self, facts=find_facts(table, columns, rows))

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The labels, if they are all strings."""
        return self.labels if are_names(self.labels) else None

    @property
    def columns_with_values(self) -> Sequence[int]:
        """The positions of the columns that are not `blank`."""
        columns = range(self.n_columns)
        return [index for index in columns if index not in self.blank] if self.blank else columns

    @cached_property
    def is_labelled(self) -> bool:
        """Whether the columns have labels other than their positions."""
        return are_labels(self.labels)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every column is a number or a boolean, so that numbers need no encoding."""
        return all(column.kind in ("number", "boolean") for column in self.typed.values())

    @cached_property
    def n_categories(self) -> np.ndarray:
        """Number of categories of each column; 0 for a column of another kind."""
        counts = np.zeros(self.n_columns, np.int32)
        for index, column in self.typed.items():
            counts[index] = len(column.categories)
        return counts

    @cached_property
    def n_unordered_categories(self) -> np.ndarray:
        """As `n_categories`, but 0 for ordered categories too."""
        counts = self.n_categories.copy()
        counts[[index for index, column in self.typed.items() if column.ordered]] = 0
        return counts


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes of one output of a classifier.

    Attributes
    ----------
    labels : ndarray
        The labels that occur in training, sorted. A class's code is its index here.
    tie_order : ndarray of int
        Class codes, the one that wins a tie first.
    n_declared : int
        Number of classes that a categorical dtype declares, present or not; 0 for other dtypes.
    """

    labels: np.ndarray
    tie_order: np.ndarray
    n_declared: int = 0
