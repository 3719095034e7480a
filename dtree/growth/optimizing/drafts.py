"""Small trees as the search's kernels hold them: a line for each node, in preorder."""

import numpy as np

VIEW, LAST_LEFT, RIGHT_CODES, IS_FLIPPED, RIGHT = range(5)
LEAF = np.array([[-1, 0, 0, 0, 0]], np.int64)

Test = tuple[int, int, int]  # the view, the last code on the left, and the set on the right


def count_leaves(draft: np.ndarray) -> int:
    """Return the number of leaves."""
    return (len(draft) + 1) // 2


def first_test(draft: np.ndarray) -> Test:
    """Return the test of the root."""
    view, last_left, right_codes = draft[0, :IS_FLIPPED].tolist()
    return view, last_left, right_codes


def stumps(tests: list[Test]) -> np.ndarray:
    """Return the trees of one test each, stacked."""
    trees = np.tile(LEAF, (len(tests), 3, 1))
    trees[:, 0] = np.reshape([(*test, 0, 2) for test in tests], (-1, LEAF.size))
    return trees


def join(root: tuple[int, ...] | np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the tree of a node's test over two subtrees."""
    return np.concatenate([[(*root[:RIGHT], 1 + len(left))], left, right], dtype=np.int64)


def subtrees(draft: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two subtrees of the root."""
    return draft[1 : draft[0, RIGHT]], draft[draft[0, RIGHT] :]
