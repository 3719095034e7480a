"""Fitted models of every kind, each with rows that probe it, for saving and for the exports."""

import datetime as dt
import re
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dtree
from dtree.model import fitted_model
from dtree.tree import Tree

CART, ID3 = dtree.DecisionTreeClassifier, dtree.ID3Classifier
C45, REGRESSOR = dtree.C45Classifier, dtree.DecisionTreeRegressor
AWKWARD_TEXT = [
    *("o'k", 'say "no"', "in\\", "\\'; DROP TABLE t; --", "two\nlines", "</script>", "SELECT"),
    *(
        "",
        " ",
        "?",
        "%s",
        "$1",
        "${env:HOME}",
        "??/",
        "in\\\nside",
        "é",
        "e",
        "`",
        "NULL",
        "nan",
        "x,y",
        "青绿",
        "🌳",
        "Oak",
        "oak",
        "oak ",
    ),
]
RESPELT_ON_PURPOSE = pytest.mark.filterwarnings("ignore:.*spelt otherwise than in training")
INSTANT = dt.datetime(2024, 3, 30, 23, 59, 59, 999_990)


def with_missing(rng, values, kind=None, share=0.1):
    return pa.array(values, kind, mask=rng.random(len(values)) < share)


def mixed_table(seed, n_rows, woods):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    size[rng.random(n_rows) < 0.05] = np.nan  # beside the nulls
    size[:4] = np.inf, -np.inf, 0.0, -0.0
    return pa.table(
        {
            "size": with_missing(rng, size),
            "single": with_missing(rng, rng.normal(size=n_rows).astype(np.float32)),
            "count": with_missing(rng, rng.integers(-20, 20, n_rows)),
            "flag": with_missing(rng, rng.random(n_rows) < 0.5),
            "wood": with_missing(rng, rng.choice(np.array(woods, object), n_rows), pa.string()),
            "yard": with_missing(rng, rng.integers(0, len(woods), n_rows)),
            "unused": pa.nulls(n_rows, pa.float64()),
        }
    )


def probes_at_cuts(model, table):
    """Add rows that hold each threshold, and the floats next to it, in the float64 columns."""
    tree, parts = model.tree_, [table]
    for index, field in enumerate(table.schema):
        at = (tree.feature == index) & np.isfinite(tree.threshold)
        cuts = np.union1d(tree.threshold[at], tree.boundary[at])
        if field.type == pa.float64() and len(cuts):
            # Rows that reach a node are those that show which way it sends a value.
            values = table[index].to_numpy()
            nearest = [np.nanargmin(np.abs(values - cut)) for cut in cuts]
            for moved in (np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)):
                parts.append(table.take(nearest).set_column(index, field, pa.array(moved)))
    return pa.concat_tables(parts)


def mixed(learner, n_classes=3, n_outputs=1, **parameters):
    woods = ["ash", "elm", "fir", "oak", "yew", "box", "lime"]
    X, rng = mixed_table(0, 120, woods), np.random.default_rng(1)
    y = rng.integers(0, n_classes, (len(X), n_outputs)).squeeze()
    # Categories must tell something, or CART would never split on them.
    y[np.isin(X["wood"].to_numpy(), ["elm", "yew"])] = 0
    y[np.isin(X["yard"].to_numpy(), [1, 4])] = 1
    model = learner(categorical_features=["yard"], **parameters)
    model.fit(X, y / 7 if learner is REGRESSOR else y, rng.uniform(0.5, 2, len(X)))
    unseen = mixed_table(2, 150, [*woods, "teak", "ASH"])
    return model, probes_at_cuts(model, pa.concat_tables([X, unseen]))


def oblique(learner):
    woods = ["ash", "elm", "fir"]
    X = mixed_table(3, 400, woods).slice(2)
    frame = X.to_pandas()
    slope = np.nansum([frame["size"], -frame["single"], frame["count"] / 12], axis=0)
    y = np.digitize(slope, [-1, 0.5]) + 3 * (frame["wood"] == "elm").to_numpy()
    model = learner(max_depth=5, pruning=None).fit(X, y)
    tree, rows = model.tree_, pa.concat_tables([X, mixed_table(4, 100, [*woods, "teak"])])
    assert tree.n_terms.max() >= 3
    assert tree.n_levels.any()
    # Put each threshold on a row's very sum, where another order of addition changes sides.
    cells = frame.assign(wood=0).astype(float).to_numpy()
    visits, threshold = model.decision_path(X).tocsc(), tree.threshold.copy()
    for node in np.flatnonzero(tree.n_terms):
        sums = 0
        for term in range(*tree.term_offsets[node : node + 2]):
            column = cells[visits[:, [node]].indices, tree.term_features[term]]
            filled = np.where(np.isnan(column), tree.term_fills[term], column)
            sums = sums + tree.term_weights[term] * filled
        threshold[node] = sums[np.abs(sums - threshold[node]).argmin()]
    model.tree_ = tree.replace(threshold=threshold)
    infinite = {"size": [np.inf] * 2, "single": np.float32([np.inf, -np.inf])}
    clashing = X.slice(0, 2)
    for index, (name, values) in enumerate(infinite.items()):
        clashing = clashing.set_column(index, name, pa.array(values))
    return model, pa.concat_tables([rows, clashing])


def linear(**parameters):
    woods = ["ash", "e'lm", "fir", "oak"]
    X = mixed_table(5, 600, woods)
    frame, noise = X.to_pandas(), np.random.default_rng(0).normal(0, 0.1, len(X))
    size, is_elm = frame["size"].clip(-3, 3).fillna(4), frame["wood"] == woods[1]
    y = np.where(is_elm, 30 - 2 * size, size + frame["count"].fillna(0) / 9) + noise
    y += frame["single"].fillna(0) / 3 + (frame["yard"] == 2) + (frame["flag"] == 1) / 2
    y += 9 * (frame["count"] > 7)
    model = dtree.LinearTreeRegressor(categorical_features=["yard"], **parameters).fit(X, y)
    assert {-2, -1, 2} <= set(fitted_model(model).linear.codes)
    others = mixed_table(6, 150, [*woods, "teak"])
    others = others.set_column(0, "size", pa.array(others["size"].to_numpy() * 3))
    return model, probes_at_cuts(model, pa.concat_tables([X.slice(0, 200), others]))


def widest_linear():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(2000, 128))
    X = pa.table(list(cells.T), [f"c{at}" for at in range(128)])
    model = dtree.LinearTreeRegressor(max_leaf_nodes=2, shrinkage=None)
    model.fit(X, cells.sum(axis=1) + 200 * (cells[:, 0] > 0))
    assert fitted_model(model).linear.n_terms.max() > 120
    return model, X.slice(0, 20)


def deep_linear():
    x = np.arange(2048.0)
    X = pa.table({"x": x, "gap": pa.array(x % 3, mask=x % 7 == 0)})
    model = dtree.LinearTreeRegressor(max_leaf_nodes=256, min_weight_leaf=8, shrinkage=None)
    model.fit(X, x // 8 * 100 + x % 8 * (x // 8 % 2))
    assert model.get_n_leaves() > 128
    return model, X.take(np.arange(0, 2048, 29))


def linear_in(values, kind):
    """A single leaf, whose one term is in a column that no test reads."""
    X = pa.table({"x": pa.array([*values, None], kind)})
    model = dtree.LinearTreeRegressor().fit(X.slice(1, len(values) - 2), range(len(values) - 2))
    assert len(model.leaf_models_[0].slopes) == 1
    return model, X


def alternating(learner, values, kind, others=(), n_classes=2, **parameters):
    """Give neighbouring values different classes, so that every one must be told apart."""
    X = pa.table({"x": pa.array(values, kind)})
    model = learner(**parameters).fit(X, np.arange(len(X)) % n_classes)
    rows = pa.table({"x": pa.array([*values, *others, None], kind)})
    return model, probes_at_cuts(model, rows) if len(X) < 500 else rows


def floats(learner):
    rng = np.random.default_rng(5)
    wide = rng.normal(size=60) * 10.0 ** rng.integers(-300, 300, 60)
    typed = np.round(rng.uniform(-50, 50, 60), 2)
    edges = [-np.inf, np.inf, 0, 5e-324, 1e-323, 1e-310, 1.7e308, 1, np.nextafter(1, 2), 2.0**70]
    with np.errstate(all="ignore"):
        return alternating(learner, np.unique([*wide, *typed, *edges]), pa.float64(), [np.nan])


def decimals(learner, kind):
    """Train on every other hundredth, so that held-out values lie on the cuts of every learner."""
    values = np.arange(-40, 80) / 100
    X = pa.table({"x": values[::2].repeat(30)})
    model = learner().fit(X, np.arange(1800) // 90 % 3)
    assert (model.tree_.boundary > model.tree_.threshold).any()
    return model, probes_at_cuts(model, pa.table({"x": pa.array([*values, None], kind)}))


def ordered(learner, categories):
    rng = np.random.default_rng(8)
    codes, other = rng.integers(1, len(categories) - 1, 200), rng.normal(size=200)
    codes[codes == 4] = 5  # a category that is declared, lies inside the range, and never occurs
    y = codes // 2 % 3 + (other > 1)
    grade = pa.DictionaryArray.from_arrays(with_missing(rng, codes), categories[:-1], ordered=True)
    model = learner().fit(pa.table({"grade": grade, "other": with_missing(rng, other)}), y)
    assert ((model.tree_.feature == 0) & (model.tree_.n_levels == 0)).sum() > 1
    grades = [*categories, None] * 3
    others = np.repeat([0.0, 2.0, np.nan], len(categories) + 1)
    return model, pa.table({"grade": grades, "other": others})


def ordered_against_missing():
    grade = pa.DictionaryArray.from_arrays([0, 1, None, None], ["b", "a"], ordered=True)
    model = CART().fit(pa.table({"x": grade}), [0, 0, 1, 1])
    return model, pa.table({"x": ["a", "b", "unseen", None]})


def parsed(learner, texts):
    """A column of text that stands for numbers or dates, with placeholders."""
    X = pa.table({"x": [*texts, "?", " ", "N/A", "#DIV/0!", None]})
    model = learner().fit(X, np.arange(len(X)) // 2 % 3)
    assert model.schema_.column(0).from_text
    return model, X


def intervals():
    values = np.arange(0, 90, 10)
    model = CART().fit(pd.DataFrame({"x": pd.cut(values, [-1, 20, 50, 100])}), values // 30)
    return model, pa.table(
        {"x": ["(-1, 20]", "(20.0, 50.0]", "(50.0, 100.0]", "(-1.0, 20.0]", None]}
    )


def only_categories():
    rng = np.random.default_rng(9)
    X = pa.table({name: with_missing(rng, rng.choice(list("abcdef"), 300)) for name in "uv"})
    frame = X.to_pandas()
    return CART().fit(X, frame.u.isin(["a", "e"]) + 2 * frame.v.isin(["b", "c"])), X


def named_like_row_numbers(learner):
    days = steps(dt.date(2024, 1, 1), DAY, 4)
    X = pa.table({"oid": [1, 0] * 8, "rowid": [1, 1, 0, 0] * 4, "day": np.repeat(days, 4)})
    return learner().fit(X, np.arange(16)), X


def text(learner):
    rng = np.random.default_rng(6)
    names = ["select", 'a "b" `c`', "it's\\", "青\n绿", "true", "_x0", "_Tx0", "label", "%s ?"]
    categories = np.array(AWKWARD_TEXT, object)
    X = pa.table(
        {name: with_missing(rng, rng.choice(categories, 200), pa.string()) for name in names}
    )
    return learner().fit(X.slice(0, 100), rng.choice(categories[:7], 100)), X


def costly(learner):
    costs = {(0, 1): 0.3, (2, 0): 6, (2, 1): 2.5, (1, 1): -1}
    return mixed(learner, costs=costs, max_depth=3)


def edited(learner):
    model, X = mixed(learner, max_depth=4)
    y = np.random.default_rng(0).integers(3, size=120)
    model = model.split(0, X.slice(0, 120), y, "size", at=0.3)
    if learner is CART:
        model = model.split(1, X.slice(0, 120), y, "wood", at={"ash", "oak"})
    return model.collapse(5).refit(X.slice(0, 12), y[:12]), X


def ties(learner):
    y = pd.Categorical(list("abc") * 2 + list("abac"), categories=list("cab"))
    X = pa.table({"x": [0.0] * 3 + [1.0] * 3 + [2.0] * 2 + [3.0] * 2})
    weights = [1, 1, 1, 0.1 + 0.2, 0.3, 0.3, 1, 1 + 1e-13, 1 + 1e-7, 1]
    return learner().fit(X, y, weights), pa.table({"x": [0.0, 1.0, 2.0, 3.0, None]})


def fractional_tie(categories):
    X = pa.table({"x": list("pqrstu")})
    y = pd.Categorical((sorted(categories) * 3)[:6], categories=categories)
    return ID3().fit(X, y, [1.1] * 6), pa.table({"x": ["p", None, "unseen"]})


def only_gaps_tell():
    X = pa.table({"x": [6.0, None, 6.0, np.nan, 6.0]})
    return CART().fit(X, [0, 1, 0, 1, 0]), pa.table({"x": [6.0, None, np.nan, np.inf, -1.0]})


def declared_categories():
    categories = pa.array(["never", "b", "a", "c"])
    X = pa.table({"x": pa.DictionaryArray.from_arrays([1, 1, 2, 3, 3, 3], categories)})
    return ID3().fit(X, [0, 1, 1, 2, 2, 0]), pa.table({"x": ["never", "a", "b", "unseen", None]})


def labelled(labels):
    X = pa.table({"x": np.arange(len(labels), dtype=float)})
    return CART().fit(X, labels), X


def single_leaf(learner):
    X = pa.table({"x": ["a", "b"], "z": [1.0, None]})
    return learner().fit(X, [3, 3]), X


def with_shape(learner, n_children, n_columns, n_classes=3):
    """Return a model whose binary tree has the given shape, with random tests and shares."""
    rng, n_children = np.random.default_rng(7), np.array(n_children)
    cells = rng.random((60, n_columns))
    X = pa.table({f"c{at}": with_missing(rng, cells[:, at], share=0.4) for at in range(n_columns)})
    model = learner(max_depth=1).fit(X, np.arange(60) % n_classes)
    count, stump = len(n_children), model.tree_
    arrays = {
        name: array[np.where(n_children > 0, 0, 1)] if len(array) else array
        for name, array in stump.arrays().items()
    }
    arrays["feature"] = np.where(n_children > 0, rng.integers(0, n_columns, count), -2)
    arrays["value"] = rng.dirichlet(np.ones(n_classes), (count, 1))
    tree = Tree(arrays, n_columns, stump.n_classes)
    weight = tree.sum_over_leaves(np.ones(count))
    model.tree_ = tree = tree.replace(weighted_n_node_samples=weight)
    left_share = tree.share[np.minimum(tree.first_child, count - 1)]
    model.tree_ = tree.replace(threshold=np.where(n_children > 0, left_share, -2))
    return model, X


def steps(start, step, count=12):
    return [start + step * at for at in range(count)]


MICROSECOND, DAY = dt.timedelta(microseconds=1), dt.timedelta(days=1)
TIMES = {
    "date": (steps(dt.date(1969, 12, 25), 2 * DAY), pa.date32(), [dt.date(1969, 12, 26)]),
    "old date": (steps(dt.date(1500, 1, 1), 2 * DAY), pa.date32(), [dt.date(9999, 12, 31)]),
    "datetime": (steps(INSTANT, 2 * MICROSECOND), pa.timestamp("us"), [INSTANT + MICROSECOND]),
    "before 1970": (steps(INSTANT.replace(1950), MICROSECOND), pa.timestamp("us"), []),
    "zoned": (
        steps(INSTANT.replace(tzinfo=dt.UTC), dt.timedelta(minutes=20)),
        pa.timestamp("us", "Europe/Paris"),  # whose clocks change that night
        [INSTANT.replace(tzinfo=dt.UTC) + dt.timedelta(minutes=10)],
    ),
    "time": ([at.time() for at in steps(INSTANT, MICROSECOND, 9)], pa.time64("us"), [dt.time()]),
    "duration": (steps(-5 * MICROSECOND - DAY, MICROSECOND), pa.duration("us"), [400 * DAY]),
}
NUMBER_CATEGORIES = {
    "huge integers": (steps(2**62 + 1, 1), pa.int64(), [2**62, 5]),
    "floats": ([-np.inf, 0.0, 0.1, 2.0, 1e300, np.inf], pa.float64(), [-0.0, 0.3, np.nan]),
    "small floats": ([-np.inf, 0.0, 0.1, 2.0], pa.float32(), [-0.0, 0.3, np.nan]),
    "booleans": ([False, True], pa.bool_(), []),
}
LABELS = {
    "boolean": [True, False],
    "bytes": [b"good", b"bad"],
    "float": [-1.0, 2.0, 1e15],
    "huge": [2**62 + 1, -(2**62) - 1],
    "date": [dt.date(2024, 2, 29), dt.date(1950, 1, 1)],
    "datetime": [INSTANT, dt.datetime(1950, 1, 1)],
    "time": [INSTANT.time(), dt.time(1)],
    "duration": [-MICROSECOND, 3 * DAY],
}
TEXTS = {
    "numbers": [f" {value}" for value in np.arange(-12, 12) / 20] + ["1e3"],
    "dates": list(map(str, steps(dt.date(1969, 12, 25), DAY))),
    "datetimes": [at.isoformat() for at in steps(INSTANT, 3 * MICROSECOND)],
    "offsets": [
        f"2024-03-30{clock}{zone}"
        for clock in (" 12:00:00", "T12:00:00.25", "T12:10")
        for zone in ("+05:30", "+0500", "+04", "Z", "-0130")
    ],
}
_BUILDERS = {
    "costs, CART": lambda: costly(CART),
    "costs, ID3": lambda: costly(ID3),
    "edited, CART": lambda: edited(CART),
    "edited, ID3": lambda: edited(ID3),
    "only categories": only_categories,
    "intervals": intervals,
    "ordered against missing": ordered_against_missing,
    "ordered numbers": partial(ordered, CART, [50, 40, 10, 20, 30, 90, 70, 60, 80]),
    "ordered, oblique": partial(ordered, dtree.ObliqueTreeClassifier, list("qwertyuio")),
    "mixed, CART": partial(mixed, CART),
    "mixed, regressor": partial(mixed, REGRESSOR, 50),
    "mixed, optimized": partial(mixed, dtree.OptimizedTreeClassifier, min_evidence=0),
    "mixed, ID3": partial(mixed, ID3, max_depth=3),
    "mixed, C4.5": partial(mixed, C45, 2),
    "mixed, unpruned C4.5": partial(mixed, C45, pruning=None, min_weight_leaf=4),
    "mixed, 20 classes": partial(mixed, ID3, 20, max_depth=1),
    "mixed, cross-validated": partial(mixed, CART, pruning=dtree.pruning.CostComplexity(cv=3)),
    "two outputs, classifier": partial(mixed, CART, n_outputs=2, max_depth=4),
    "two outputs, regressor": partial(mixed, REGRESSOR, n_outputs=2, max_depth=4),
    "oblique classifier": partial(oblique, dtree.ObliqueTreeClassifier),
    "oblique regressor": partial(oblique, dtree.ObliqueTreeRegressor),
    "linear leaves": linear,
    "linear leaves under categories": partial(linear, max_leaf_nodes=2),
    "widest linear": widest_linear,
    "deep linear": deep_linear,
    "linear in dates": partial(linear_in, *TIMES["date"][:2]),
    "linear in zoned": partial(linear_in, *TIMES["zoned"][:2]),
    "linear in duration": partial(linear_in, *TIMES["duration"][:2]),
    "linear in text": partial(linear_in, TEXTS["numbers"][:-1], pa.string()),
    "single leaf, linear": partial(single_leaf, dtree.LinearTreeRegressor),
    "mixed, shrunk": partial(mixed, CART, shrinkage="auto", max_depth=4),
    "only gaps tell": only_gaps_tell,
    "declared categories": declared_categories,
    "fractional tie of two": partial(fractional_tie, ["b", "a"]),
    "fractional tie of three": partial(fractional_tie, ["b", "c", "a"]),
    "ties, C4.5": partial(ties, partial(C45, min_weight_leaf=0.1, pruning=None)),
    "large integers": partial(alternating, CART, steps(2**60, 512), pa.int64(), [2**60 + 257]),
    "nanoseconds": partial(
        alternating, CART, steps(17 * 10**17, 500), pa.timestamp("ns"), steps(17 * 10**17, 130, 40)
    ),
    "nanoseconds before 1970": partial(
        alternating, CART, steps(-3000, 450), pa.timestamp("ns"), steps(-3000, 130, 40)
    ),
    "1,500 categories": partial(
        alternating, ID3, list(map(str, range(1500))), pa.string(), ["new"]
    ),
    "long path over many columns": partial(with_shape, ID3, [2] + [0, 2] * 150 + [0, 0], 40),
    "single leaf, regressor": partial(single_leaf, REGRESSOR),
}
for _name, _learner in {"CART": CART, "ID3": ID3}.items():
    for _build in (floats, text, ties, single_leaf):
        _BUILDERS[f"{_build.__name__}, {_name}"] = partial(_build, _learner)
    _BUILDERS[f"depth 1,199, {_name}"] = partial(alternating, _learner, range(1200), pa.float64())
    for _kind, _column in TIMES.items():
        _BUILDERS[f"{_kind}, {_name}"] = partial(alternating, _learner, *_column)
    for _kind, _column in (TIMES | NUMBER_CATEGORIES).items():
        _BUILDERS[f"{_kind} as categories, {_name}"] = partial(
            alternating, _learner, *_column, n_classes=3, categorical_features=["x"]
        )
for _name, _learner in {
    "CART": CART,
    "C4.5": partial(C45, pruning=None, min_weight_leaf=1),
}.items():
    _BUILDERS[f"ordered, {_name}"] = partial(ordered, _learner, list("qwertyuio"))
    _BUILDERS[f"names of row numbers, {_name}"] = partial(named_like_row_numbers, _learner)
    for _kind in (pa.float32(), pa.float64()):
        _BUILDERS[f"decimals as {_kind}, {_name}"] = partial(decimals, _learner, _kind)
    for _kind, _texts in TEXTS.items():
        _BUILDERS[f"{_kind} from text, {_name}"] = partial(parsed, _learner, _texts)
for _kind, _labels in LABELS.items():
    _BUILDERS[f"{_kind} labels"] = partial(labelled, _labels)
CASES = list(_BUILDERS)
_LONG_OR_ALIKE = (
    r"depth 1|deep linear|long path|1,500|20 classes|unpruned|two outputs|"
    r"(?<!ties)(?<!mixed), ID3|text, C4"
)
QUICK_CASES = [name for name in CASES if not re.search(_LONG_OR_ALIKE, name)]


@cache
def case(name):
    """Return a fitted model and an Arrow table of rows to predict."""
    return _BUILDERS[name]()


def by_output(model, answers):
    """Return the result of `predict` or `predict_proba` as a list with one item for each output."""
    if model.n_outputs_ == 1:
        return [answers]
    return answers if isinstance(answers, list) else list(answers.T)


def questions(model, rows):
    """Return each kind of answer that SQL and code give: its options, and what is expected."""
    asked = [({"leaf": True}, model.apply(rows))]
    asked += [({"output": at}, y) for at, y in enumerate(by_output(model, model.predict(rows)))]
    if hasattr(model, "classes_"):
        for at, shares in enumerate(by_output(model, model.predict_proba(rows))):
            label = by_output(model, model.classes_)[at][-1]
            asked.append(({"output": at, "probability_of": label}, shares[:, -1]))
    return asked


def as_numbers(column):
    """Return an Arrow column as the docs say to feed it, with times in microseconds."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us"))
    if not pa.types.is_temporal(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    per_microsecond = 1000 if column.type.unit == "ns" else 1
    ticks = column.cast(pa.int64()).to_pylist()
    return np.array([np.nan if tick is None else tick / per_microsecond for tick in ticks])


def with_text_parsed(model, table):
    """Return the rows for a runtime that needs numbers where training had them as text."""
    column = model.schema_.column(0)
    if not column.from_text:
        return table
    texts = table["x"].to_pandas()
    if column.kind == "number":
        return pa.table({"x": pd.to_numeric(texts, "coerce")})
    is_zoned = column.time_zone is not None
    return pa.table({"x": pd.to_datetime(texts, "coerce", utc=is_zoned, format="ISO8601")})
