"""The best split of every column at a node."""

from dataclasses import replace
from typing import Any

from dtree.analysis.stumps import best_stumps, checked_node, for_part, read_rows, rows_at
from dtree.export.describe.rules import premises
from dtree.export.describe.wording import Wording
from dtree.model import FittedModel
from dtree.reading import Inputs
from dtree.recipe import Recipe


def best_of_each_column(
    recipe: Recipe, fitted: FittedModel, inputs: Inputs, node: int
) -> dict[str, list[Any]]:
    """Return the table that `dtree.competing_splits` describes."""
    fitted.require_constant_leaves("competing_splits", "Its gains are those of means.")
    tree, schema = fitted.with_altered_priors().tree, fitted.schema
    node = checked_node(tree, node)
    sample = read_rows(recipe, fitted, inputs)
    rows, columns = rows_at(tree, node, sample), range(schema.n_columns)
    learner = for_part(recipe.learner_for(sample.summary), sample, rows)
    found = best_stumps(rows, learner, columns, recipe.n_jobs)
    schema = schema.with_facts(sample.table, columns, sample.rows)
    table: dict[str, list[Any]] = {name: [] for name in ("column", "rule", "gain", "score")}
    ratios = table.setdefault("gain_ratio", []) if learner.branching == "multiway" else []
    # Rounding settles a tie as growth does, for the lowest column.
    for index in sorted(found, key=lambda index: -float(f"{found[index][1]['score']:.11g}")):
        stump, figures = found[index]
        alone = replace(fitted.with_tree(stump), schema=schema)
        table["column"].append((schema.labels or columns)[index])
        table["rule"].append(next(iter(premises(Wording("competing_splits", alone))))[1])
        table["gain"].append(figures["gain"])
        table["score"].append(figures["score"])
        ratios.append(figures["gain"] / (figures["split_info"] or float("inf")))
    return table
