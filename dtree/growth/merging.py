"""Identical rows as one weighted row. Census and survey tables have few distinct ones."""

import math
from functools import partial

import numpy as np

from dtree._core.batch import Batch
from dtree._core.table.patterns import count_patterns
from dtree.threads import Workers, even_spans

MOST_COLUMNS = 12
_PATTERNS_PER_ROW = 4  # past this, clearing and reading the table costs more than it can save
_ROWS_PER_MERGED_ROW = 3  # weighted rows are slower, so fewer repeats do not pay


def merged_rows(batch: Batch, n_classes: int, workers: Workers) -> Batch | None:
    """Return unweighted rows of one class output and only coded columns, merged if that pays."""
    layout = batch.table.layout
    n_codes, has_missing = np.diff(layout.bins.starts), layout.bins.has_missing
    if has_missing is not None:
        n_codes -= ~has_missing
    n_patterns = math.prod(n_codes.tolist()) * n_classes
    if n_patterns > _PATTERNS_PER_ROW * batch.size:
        return None
    n_tables = min(workers.parts_for(batch.size * layout.n_columns), batch.size // n_patterns + 1)
    spans = even_spans(batch.size, n_tables)
    tables = np.zeros((len(spans), n_patterns, 2), np.int32)
    tasks = [(table, *span) for table, span in zip(tables, spans, strict=True)]
    workers.run(partial(count_patterns, batch, n_codes), tasks)
    counts = tables[:, :, 0].sum(axis=0, dtype=np.int32)
    found = np.flatnonzero(counts > 0)
    if len(found) * _ROWS_PER_MERGED_ROW > batch.size:
        return None
    examples = tables.take(found, axis=1)[:, :, 1].max(axis=0)
    labels = None if batch.label_array is None else batch.label_array[examples]
    return Batch(
        batch.table, batch.row_array[examples], labels, None, counts[found].astype(np.float64)
    )
