"""Hierarchical shrinkage (Agarwal and others, 2022), with each step weighed by its evidence."""

from dataclasses import replace

import numpy as np

from dtree.model.costs import class_scores
from dtree.model.fitted import FittedModel
from dtree.model.monotonic import constrained
from dtree.tree import Tree

AUTO_STRENGTH = 5.0
# A split that takes a large node's few odd rows has a large gain, but says little about them.
_EVIDENCE_PER_CASE = 5.0
_PRIOR_DEGREES = 4.0  # how many cases the node's own impurity counts for in the estimate of noise
_LEAST_LEAD = 1e-5  # above every tie tolerance, and above the rounding of float32


def shrunk(model: FittedModel, strength: float, directions: np.ndarray | None) -> FittedModel:
    """Return the model with each node's value pulled towards those of its ancestors.

    This reads no rows. A node's result does not depend on the splits below it, so it stays right
    when subtrees are collapsed.
    """
    tree = model.tree
    value = _pulled(tree, _lost_parts(model, strength))
    if model.classes is not None:
        value /= value.sum(axis=2, keepdims=True)
    if directions is not None:
        value = constrained(tree, value, directions)
    if model.classes is not None:
        value = _with_same_winners(model, value)
    return replace(model, tree=tree.replace(value=value), unshrunk=tree.value)


def _lost_parts(model: FittedModel, strength: float) -> np.ndarray:
    """Return the part of the step to each node from its parent that shrinkage takes away."""
    tree, observed = model.tree, model.observed
    # Class weights add no evidence, so the cases are those observed.
    cases = observed.weight / observed.case_weight
    with np.errstate(all="ignore"):
        remaining = tree.sum_over_children(tree.share * tree.impurity) / tree.impurity
        remaining[tree.impurity == np.finfo(np.float64).max] = np.nan
        evidence = cases * (1 - remaining).clip(0)
        if model.classes is None:  # A large step is no noise, so the children's spread counts too.
            degrees = (cases - tree.n_children).clip(0)
            evidence *= (degrees + _PRIOR_DEGREES) / (cases * remaining + _PRIOR_DEGREES)
        evidence = evidence[tree.parent]
        evidence = np.minimum(evidence, _EVIDENCE_PER_CASE * cases)
        # An impurity that is 0, or beyond the range of a float, tells nothing of the noise.
        return np.nan_to_num(strength / (evidence + strength))


def _pulled(tree: Tree, lost: np.ndarray) -> np.ndarray:
    """Return the root's value plus what is left of each step on the way to each node."""
    own = tree.value
    value, blend, least, most = (own.copy() for _ in range(4))
    for nodes in tree.depth_slices[1:]:
        parents, here = tree.parent[nodes], own[nodes]
        part = lost[nodes, None, None]
        with np.errstate(over="ignore"):
            stepped = value[parents] + (1 - part) * here - (1 - part) * own[parents]
        # Shortened steps can add up to a negative share or rate. A blend of the values on the path
        # cannot, so the result stays in the half of their range that is nearer to that blend.
        blend[nodes] = part * blend[parents] + (1 - part) * here
        least[nodes] = np.minimum(least[parents], here)
        most[nodes] = np.maximum(most[parents], here)
        half = blend[nodes] / 2
        value[nodes] = stepped.clip(least[nodes] / 2 + half, most[nodes] / 2 + half)
    return value.clip(least, most)


def _with_same_winners(model: FittedModel, shares: np.ndarray) -> np.ndarray:
    """Move the shares back just so far that each node predicts the class that it did."""
    own, winners = model.tree.value, model.node_winners[:, :, None]
    is_winner = np.arange(own.shape[2]) == winners

    def leads(shares: np.ndarray) -> np.ndarray:
        scores = class_scores(shares, model.costs)
        return np.where(is_winner, 1, np.take_along_axis(scores, winners, axis=2) - scores)

    # Under costs, a class may be the best prediction only where it is not certain.
    certain = is_winner.astype(np.float64)
    anchor = np.where(leads(certain).min(axis=2, keepdims=True) > 0, certain, own)
    lead = leads(shares)
    lacking, room = _LEAST_LEAD - lead, leads(anchor) - lead
    parts = np.divide(lacking, room, out=np.zeros_like(room), where=(lacking > 0) & (room > 0))
    shares = shares + parts.max(axis=2, keepdims=True).clip(0, 1) * (anchor - shares)
    if model.is_monotonic:  # Nodes that stop at the same boundary must not differ by rounding.
        shares = shares.round(12)
    return np.where(model.winners(shares)[:, :, None] == winners, shares, own)
