"""The units that a hold-out or a fold takes whole.

Copies of a row, as from oversampling, are one unit: apart, they would let a tree validate on what
it has memorised. Rows that are equal by chance are separate cases, and so are the cases that a
weight stands for. docs/pruning.md gives the rules that tell the two apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtree.data import Schema, Table
from dtree.data.distinct import encode_array
from dtree.sampling.keys import row_keys
from dtree.tree import offsets_of

_MOST_UNITS = 1 << 20  # beyond one for each row; past this, each unit stands for several cases
_MOST_CELLS_READ = 1 << 16
_FEW_VALUES = 32
_MANY_REPEATS = 8
_LARGE_SHARE = 0.05
_TINY_TABLE, _SMALL_TABLE = 10, 256  # distinct rows


class Units(NamedTuple):
    """Row `i` is divided evenly among the `parts[i]` units from `first[i]` on.

    Attributes
    ----------
    first, parts : ndarray of shape (n_rows,)
        Each row's units.
    rows : ndarray of shape (n_units,)
        The first row of each unit, ascending.
    """

    first: np.ndarray
    parts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of_rows(cls, n_rows: int) -> "Units":
        """Return a unit for each row."""
        rows = np.arange(n_rows)
        return cls(rows, np.broadcast_to(1, n_rows), rows)

    @classmethod
    def led_by(cls, leaders: np.ndarray, count: np.ndarray) -> "Units":
        """Return the units, given each row's number of them and the first row that shares them."""
        rows = np.arange(len(leaders))
        own = count * (leaders == rows)
        return cls(offsets_of(own)[leaders], count, np.repeat(rows, own))

    @property
    def are_rows(self) -> bool:
        """Whether each row is a unit of its own."""
        return len(self.rows) == len(self.parts) and self.parts.max() == 1

    def chosen_per_row(self, is_chosen: np.ndarray) -> np.ndarray:
        """Return how many of each row's units are in a mask."""
        if self.are_rows:
            return is_chosen
        totals = offsets_of(is_chosen)
        return totals[self.first + self.parts] - totals[self.first]


def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's index among the distinct keys, and the first row of each."""
    distinct, indices = encode_array(keys)
    first = np.empty(len(distinct), np.intp)
    first[indices[::-1]] = np.arange(len(keys))[::-1]
    return indices.astype(np.intp), first


def group_units(groups: np.ndarray) -> Units:
    """Return a unit for each group."""
    indices, first = _number(groups)
    return Units.led_by(first[indices], np.ones_like(indices))


def find_units(
    keys: np.ndarray | None,
    y: np.ndarray,
    sample_weight: np.ndarray | None,
    schema: Schema,
    take_rows: Callable[[np.ndarray], Table],
) -> Units:
    """Return a unit for each set of copies, and for each other case.

    Parameters
    ----------
    keys : ndarray of shape (n_rows,) or None
        Equal for rows whose features are equal; None if no two are.
    y : ndarray of shape (n_rows, n_outputs)
        Class codes or targets.
    sample_weight : ndarray of shape (n_rows,) or None
        Positive weights, without class factors.
    schema : Schema
        The columns.
    take_rows : callable
        From ascending positions to the features of those rows. It is seldom called.
    """
    rows = np.arange(len(y))
    if keys is None and sample_weight is None:
        return Units.of_rows(len(rows))
    cases = np.ones(len(rows)) if sample_weight is None else sample_weight
    cases = cases / min(cases.mean(), 1)
    repeats = np.maximum(np.floor(cases + 1e-9), 1)
    if keys is None and len(rows) > _MOST_CELLS_READ and repeats.max() < _LARGE_SHARE * len(rows):
        return Units.of_rows(len(rows))  # no rule below could apply
    cell, cell_rows = _number(rows if keys is None else keys)
    label, label_rows = _number(y[:, 0] if y.shape[1] == 1 else row_keys(Table(y)))
    pattern, first = _number(cell * len(label_rows) + label)
    if len(first) < len(rows) and not np.allclose(repeats, cases):
        repeats[:] = 1  # a table of counts lists each row once, so these are survey weights
    cell, label, sizes = cell[first], label[first], np.bincount(pattern, repeats)

    is_chance = _repeat_by_chance(cell, label, sizes) | (len(first) <= _TINY_TABLE)
    # Equal values of a continuous target are copies, whatever the features are like.
    is_common = np.bincount(label)[label] >= max(len(cell_rows) / 4, 2)
    is_discrete = is_common | (y.dtype.kind == "i" or len(label_rows) <= _FEW_VALUES)
    if (is_discrete & ~is_chance & (sizes > 1)).any() and len(cell_rows) <= _MOST_CELLS_READ:
        is_chance |= _has_few_cells(take_rows(np.sort(cell_rows)), schema, np.median(sizes))
    is_chance = is_chance & is_discrete | _dominate(sizes, label)
    if _is_oversampled(cell, label, sizes) or _is_multiplied(cell, sizes):
        # Copies and chance repeats are then mixed, so all but the largest cells stay whole.
        is_whole = np.bincount(cell, sizes)[cell] < _LARGE_SHARE * sizes.sum()
        is_chance, first = is_chance & ~is_whole, np.where(is_whole, cell_rows[cell], first)
    is_chance = is_chance[pattern]

    count = np.where(is_chance, repeats, 1)
    count = np.ceil(count * min(_MOST_UNITS / max((count - 1).sum(), 1), 1)).astype(np.intp)
    return Units.led_by(np.where(is_chance, rows, first[pattern]), count)


# Below, a cell is a distinct row of features, and a pattern is a cell with a label. `cell`, `label`
# and `sizes` have an entry for each pattern.


def _relative_sizes(sizes: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Return each size over the geometric mean for its label, which oversampling leaves alone."""
    return sizes / np.exp(np.bincount(label, np.log(sizes)) / np.bincount(label))[label]


def _repeat_by_chance(cell: np.ndarray, label: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the mask of patterns that repeat by chance.

    The evidence is the cells with several labels, which chance makes and copying never does.
    """
    is_mixed, per_label = np.bincount(cell)[cell] > 1, np.bincount(label)
    is_minor = label != per_label.argmax()
    mixed_share = is_mixed[is_minor].mean() if is_minor.any() else 0.0
    repeated_share = np.bincount(label, sizes > 1) / per_label
    is_crowded = np.bincount(cell, _relative_sizes(sizes, label))[cell] >= _MANY_REPEATS
    return (repeated_share <= 2 * mixed_share)[label] | (is_mixed & is_crowded)


def _is_oversampled(cell: np.ndarray, label: np.ndarray, sizes: np.ndarray) -> bool:
    """Return whether a rarer label occurs singly less often than the commonest label does."""
    counts, singles = np.bincount(label), np.bincount(label, sizes == 1)
    top = counts.argmax()
    shares, pooled = singles / counts, (singles + singles[top]) / (counts + counts[top])
    error = np.sqrt(pooled * (1 - pooled) * (1 / counts + 1 / counts[top]))
    is_clumped = (shares < 0.7 * shares[top]) & (shares[top] - shares > 2.5 * error)
    shares_cells = np.bincount(label, np.bincount(cell)[cell] > 1) >= counts / 4
    return bool((is_clumped & shares_cells & (counts < 0.9 * counts[top])).any())


def _is_multiplied(cell: np.ndarray, sizes: np.ndarray) -> bool:
    """Return whether cells often have only one label, yet seldom have any label just once."""
    is_mixed, has_single = np.bincount(cell) > 1, np.bincount(cell, sizes == 1) > 0
    n_mixed, n_pure = is_mixed.sum(), (~is_mixed).sum()
    is_thin = min(n_mixed, n_pure) >= 20 and 3 * n_pure >= n_mixed
    return bool(is_thin and has_single[is_mixed].mean() < 0.3)


def _dominate(sizes: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Find the patterns, such as an all-zero row, that are too large to leave on one side."""
    return (sizes >= _LARGE_SHARE * sizes.sum()) & (_relative_sizes(sizes, label) >= _MANY_REPEATS)


def _has_few_cells(cells: Table, schema: Schema, typical_size: float) -> bool:
    """Return whether the columns allow so few distinct rows that rows had to repeat."""
    n_cells, has_many, most_values = cells.n_rows, False, 0
    log_combinations = entropy = 0.0
    for index in range(cells.n_columns):
        values, counts = np.unique(cells.column(index), return_counts=True)
        if len(values) > _FEW_VALUES and not schema.n_categories[index]:
            has_many = True
            if len(values) > _SMALL_TABLE or (values > np.floor(values)).any():
                return False
        most_values = max(most_values, len(values))
        log_combinations += np.log(len(values))
        entropy -= float(counts / n_cells @ np.log(counts / n_cells))
        if entropy > 2.1 * np.log(n_cells):  # twice what it takes to name a cell
            return False
    if log_combinations <= np.log(1.5 * n_cells) and not has_many:
        return True
    # Columns that depend on each other, as one-hot ones do, leave most combinations empty.
    return n_cells <= max(_SMALL_TABLE, most_values) and typical_size >= (10 if has_many else 4)
