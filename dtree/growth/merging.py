"""Identical rows as one weighted row. Census and survey tables have few distinct ones."""

import math
from functools import partial

import numpy as np

from dtree._core.batch import Batch, Task
from dtree._core.patterns import count_patterns
from dtree.growth.bins import Bins
from dtree.threads import Workers, even_spans

MOST_COLUMNS = 12
_PATTERNS_PER_ROW = 4  # past this, clearing and reading the table costs more than it can save
_ROWS_PER_MERGED_ROW = 3  # weighted rows are slower, so fewer repeats do not pay


def merged_rows(task: Task, batch: Batch, bins: Bins, workers: Workers) -> Batch | None:
    """Return unweighted rows of one class output and only coded columns, merged if that pays."""
    n_patterns = math.prod(np.diff(bins.starts).tolist()) * task.n_classes
    if n_patterns > _PATTERNS_PER_ROW * batch.size:
        return None
    n_tables = min(workers.parts_for(batch.size * task.n_columns), batch.size // n_patterns + 1)
    spans = even_spans(batch.size, n_tables)
    tables = np.zeros((len(spans), n_patterns, 2), np.int32)
    tasks = [(table, *span) for table, span in zip(tables, spans, strict=True)]
    workers.run(partial(count_patterns, task, batch), tasks)
    found = np.flatnonzero(tables[:, :, 0].any(axis=0))
    if len(found) * _ROWS_PER_MERGED_ROW > batch.size:
        return None
    tables = tables.take(found, axis=1)
    counts, examples = tables[:, :, 0].sum(axis=0, dtype=np.float64), tables[:, :, 1].max(axis=0)
    return Batch(batch.row_array[examples], batch.label_array[examples], None, counts)
