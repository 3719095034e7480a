"""The search of a few large nodes, each shared among threads."""

import operator
from collections.abc import Callable

import numpy as np

from dtree._core.problem import SPLIT
from dtree._core.search.splitter import Splitter
from dtree._core.search.survivors import SharedColumn
from dtree.growth.frontier import Frontier

_PARTS_PER_THREAD = 2
# Each shared column holds several bytes for every row of its node.
_FEW_COLUMNS, _MOST_CELLS = 3, 1 << 24


def share_searches(frontier: Frontier, nodes: np.ndarray, most_sorted: float) -> np.ndarray:
    """Return the best splits of screened nodes that have stored histograms.

    Threads collect the rows of the surviving bins by parts of the node, and then sort them by bin.
    The sorted rows are the same for any number of parts.
    """
    workers, splits = frontier.workers, np.empty(len(nodes), SPLIT)
    shares = nodes["count"] * (_PARTS_PER_THREAD * workers.n_threads / nodes["count"].sum())
    most_columns = max(_MOST_CELLS // frontier.n_rows, _FEW_COLUMNS)
    jobs: list[list[SharedColumn]] = [[] for _ in nodes]

    def search(method: Callable[..., None], index: int, *arguments: object) -> None:
        frontier.searcher(method, nodes[index : index + 1])(most_sorted, *arguments, jobs[index])

    for index, share in enumerate(shares.tolist()):
        search(Splitter.find_survivors, index, int(share) + 1)
        del jobs[index][most_columns:]  # the last step sorts any others, one at a time
    columns = [column for own in jobs for column in own]
    workers.run(SharedColumn.collect, [(c, part) for c in columns for part in range(c.n_parts)])
    sorts = [(c.sort, index) for c in columns for index in np.flatnonzero(c.bin_counts).tolist()]
    workers.run(operator.call, [*((column.add_up,) for column in columns), *sorts])
    workers.run(search, [(Splitter.shared_split, i, splits[i : i + 1]) for i in range(len(nodes))])
    return splits
