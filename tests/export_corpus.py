"""The models and rows that every export is run on. A new model is one line in `MODELS`."""

import datetime as dt
from dataclasses import replace
from functools import cache, partial

import foreign_models
import numpy as np
import pandas as pd
from estimators import CLASSIFIERS, REGRESSORS
from hand_trees import Node, build_tree
from random_models import random_model, random_schema

import kigi
from kigi.features.encode import encode_row
from kigi.kernels.predict.route import BOTH, LEFT, RIGHT
from kigi.model.checks import check_model
from kigi.model.model import LinearTerm, Model
from kigi.model.serving.predict import answers, leaves_of, linked, raw_scores
from kigi.table.blanks import Blanks
from kigi.table.dates.instants import DAY, EPOCH
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

AWKWARD = [
    "女性", "男性 ", "𠮷野家", "it's", 'say "hi"', "a,b", "[x]", "</script>", "<!--", "a & b",
    "two\nlines", "\r\t", "*/", "/*", "--", "back\\slash\\", "??/", "%s %d", "{x}", "{{ 1 }}",
    "${x}`", "\u2028", "\u202e", "__proto__", "constructor", "NULL", "nan", "007", "é", "e\u0301",
    "Ａ", "a", "A",
]  # fmt: skip
SCHEMA = Schema((
    Column("年齢"),
    Column('x"); DROP TABLE t; -- */ </script>\n\\'),
    Column("int"),
    Column("__proto__", "text", tuple(sorted(AWKWARD))),
    Column("性別", "text", ("女性", "男性")),
    Column("kigi_raw_0", "text", tuple(f"{code:03}" for code in range(150))),
    Column("prediction", "code", (-3.0, 0.0, 0.023859, 7.0, 1e15)),
    Column("Is member?", "boolean"),
    Column("予約日", "date"),
    Column("{at}", "datetime"),
    Column("wait", "duration"),
    Column("empty", "blank"),
))  # fmt: skip
THRESHOLDS = [
    0.15, 0.023859, 5e-9, 20180131.5, 0.0, -2.5, 0.1 + 0.2, 1e22, 1e-300, 5e-324, 1 / 3, np.inf,
    np.finfo(float).max, -np.finfo(float).max, -np.inf,
]  # fmt: skip
# The turn of 1970, leap days, the end of February in 1900, and far past 2**53 microseconds.
DAYS = [-0.5, 0, 11016, 19727.5, 19782, -25508, 200_000]
CLASSES = np.array(sorted(["はい", "it's */ \\", 'a "b"\n']), object)


def threshold_for(rng, column):
    match column.kind:
        case "boolean":
            return 0.5
        case "date" | "datetime":
            return rng.choice(DAYS) * DAY + rng.choice([0, 0.5, 37_230_123_456])
        case "duration":
            return rng.choice([0, 1_500_000, 4_100_000, 3 * DAY + 1, -DAY])
    return rng.choice(THRESHOLDS) if rng.random() < 0.5 else round(rng.normal(), rng.integers(18))


def tree_of(rng, leaves, value, sides=(LEFT, RIGHT), apart=True, **placement):
    """`apart` lets unseen labels go another way than blanks."""
    nodes, open_leaves = [Node(value(), 1, 1.0)], [0]
    for _ in range(leaves - 1):
        node = nodes[open_leaves.pop(rng.integers(min(3, len(open_leaves))))]
        node.feature, node.left = rng.integers(len(SCHEMA) - 1), len(nodes)
        column = SCHEMA.columns[node.feature]
        node.missing = rng.choice(sides)
        node.unseen = rng.choice(sides) if apart else node.missing
        if column.is_category:
            node.labels = np.flatnonzero(rng.random(len(column.labels)) < rng.random()).tolist()
        else:
            node.threshold = threshold_for(rng, column)
        open_leaves += [len(nodes), len(nodes) + 1]
        nodes += [Node(value(), 1, float(rng.integers(4))) for _ in range(2)]
    return build_tree(nodes, **placement)


def boosted(link, outputs=1, trees=9, leaves=12, size=1.0, linear=False, apart=True, **fields):
    rng = np.random.default_rng(trees + outputs)
    value = partial(rng.normal, 0, size, 1)
    grown = tuple(
        tree_of(rng, leaves, value, apart=apart, scale=0.3, output=i % outputs)
        for i in range(trees)
    )
    if linear:
        low, high = np.array([[-1.5, 0, 0, 0.25], [2.0, 1, 2e15, 3e6]])
        slopes = rng.normal(size=(4, outputs)) / high[:, np.newaxis]
        fields["linear"] = LinearTerm(np.array([0, 7, 8, 0]), low, high, (low + high) / 2, slopes)
    return Model(SCHEMA, rng.normal(size=outputs), grown, link, **fields)


def voting(trees, leaves, classes=CLASSES, **options):
    """Shares in tenths, which tie often and round differently in another order."""
    rng, count = np.random.default_rng(leaves), len(classes)

    def shares():
        return rng.multinomial(10, np.full(count, 1 / count)) / 10

    grown = tuple(tree_of(rng, leaves, shares, scale=1 / trees, **options) for _ in range(trees))
    return Model(SCHEMA, np.zeros(count), grown, classes=classes)


def isolating():
    """The cut-off is exactly one row's score, as it is when it comes from `contamination`."""
    model = replace(boosted("isolation", trees=90, leaves=4, cutoff=0.0), base=np.array([4.0]))
    scores = np.sort(reference_scores(model, rows_for(model))[:, 0])
    return replace(model, cutoff=float(scores[len(scores) // 2]))


def standing_in():
    """The rows hold 0, 1 and thresholds on both sides of these."""
    schema = replace(SCHEMA, blanks=Blanks(stand_ins=(0.0, 1.0)))
    return replace(boosted("identity", linear=True), schema=schema)


def with_range_trees():
    rng = np.random.default_rng(0)
    X = {"年齢": [*rng.normal(40, 9, 98), 290, None], "店": [*rng.choice(["a", "b"], 99), "c"]}
    X |= {"day": np.datetime64("2024-01-05") + rng.integers(99, size=100), "flag": [False] * 100}
    return kigi.IsolationForest(8, max_samples=32).fit(X).model_


def chain(column, length, side=RIGHT, **routes):
    """One split under another, down one side. With labels it is a many-way split."""
    nodes, values = [Node([0.5, 0.5], 1, length + 1.0)], np.random.default_rng(0).random(2 * length)
    for i in range(length):
        node = nodes[-1 if side == RIGHT or not i else -2]
        node.feature, node.left, node.chained = 0, len(nodes), bool(i and column.labels)
        vars(node).update(routes)
        if column.labels:
            node.labels = [i]
        else:
            node.threshold = i + 0.5 if side == RIGHT else length - i - 0.5
        weights = [1.0, node.weight - 1][:: 1 if side == RIGHT else -1]
        nodes += [Node([p, 1 - p], 1, w) for p, w in zip(values[2 * i :], weights, strict=False)]
    return Model(Schema((column,)), np.zeros(2), (build_tree(nodes),), classes=np.array([1, 2]))


def small_trees():
    """Lone leaves, stumps and roots with one leaf, each after each."""
    rng = np.random.default_rng(0)
    sizes = [3, 3, 3, 3, 1, 1, 2, 1, 3, 2, 2, 3, 1, 4]
    trees = tuple(tree_of(rng, leaves, partial(rng.normal, size=1)) for leaves in sizes)
    return Model(SCHEMA, np.zeros(1), trees)


def in_order(leaves):
    """Text and codes in an order that is not the sorted one. The linear term reads one too."""
    rng = np.random.default_rng(0)
    orders = {"size": AWKWARD, "grade": [3, 0.5, 7, -1]}
    X = {name: rng.choice(order[:-1], 300).tolist() for name, order in orders.items()}
    tree = kigi.DecisionTreeRegressor(ccp_alpha=0, max_leaf_nodes=leaves, category_order=orders)
    model = tree.fit(X, rng.normal(size=300)).model_
    low, high = np.array([[0.0], [9.0]])
    return replace(model, linear=LinearTerm(np.array([0]), low, high, high / 2, np.ones((1, 1))))


ALL_SIDES = (LEFT, RIGHT, BOTH)
LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
MODELS = {
    "tree": lambda: voting(1, 120),
    "tree, unseen as blank": lambda: voting(1, 120, apart=False),
    "one leaf": lambda: voting(1, 1, np.array([False, True])),
    "small trees": small_trees,
    "declared orders": lambda: in_order(40),
    "one class": lambda: voting(1, 3, np.array([2**60])),
    "150 classes": lambda: replace(voting(1, 4, np.arange(150)), link="softmax"),
    "forest": lambda: voting(90, 3, np.array([-1.0, 2.0])),
    "blending tree": lambda: voting(1, 60, sides=ALL_SIDES),
    "blending forest": lambda: voting(3, 20, sides=ALL_SIDES, apart=False),
    "many-way": lambda: chain(SCHEMA.columns[3], 30, missing=LEFT, unseen=RIGHT),
    "many-way blend": lambda: chain(SCHEMA.columns[5], 149, missing=BOTH, unseen=BOTH),
    "regression": lambda: boosted("identity", linear=True, apart=False),
    "numbers that stand for a blank": standing_in,
    "exp": lambda: boosted("exp", size=1500),
    "logistic": lambda: boosted("logistic", size=900, classes=CLASSES[:2]),
    "softmax": lambda: boosted("softmax", 3, leaves=40, linear=True, classes=CLASSES),
    "threshold on shares": lambda: replace(voting(3, 5, CLASSES[:2]), threshold=0.4),
    "threshold on log-odds": lambda: boosted("logistic", classes=CLASSES[:2], threshold=0.6),
    "threshold on two scores": lambda: boosted("softmax", 2, classes=CLASSES[:2], threshold=0.3),
    "isolation": isolating,
    "isolation forest": with_range_trees,
    "no trees": lambda: boosted("logistic", trees=0, classes=np.array([0, 1])),
    "linear only": lambda: boosted("softmax", 3, trees=0, linear=True, classes=CLASSES),
    "targets": lambda: boosted("identity", 3, linear=True, targets=("prediction", *CLASSES[:2])),
    "a tree of targets": lambda: replace(voting(1, 9), classes=None, targets=("a", "A", "*/")),
    "quantiles": lambda: replace(voting(3, 5, np.arange(5)), classes=None, quantiles=LEVELS),
    "quantiles of a logarithm": lambda: boosted("exp", 2, quantiles=LEVELS[:2], target="円"),
    "one quantile": lambda: boosted("identity", quantiles=(0.5,)),
    "part of the outputs": lambda: random_model(
        np.random.default_rng(0), random_schema(), trees=5, leaves=6, outputs=4, width=2
    ),
}
LARGE_MODELS = {
    "2,000 trees": lambda: random_model(np.random.default_rng(0), random_schema(), 2000, 3),
    "depth 1,500 right": lambda: chain(Column("x"), 1500),
    "depth 1,500 left": lambda: chain(Column("x"), 1500, LEFT),
    "depth 300 blending": lambda: chain(Column("x"), 300, missing=BOTH),
}


def fitted(make, task, rounds=12):
    """An estimator's model of a table with every kind of column."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({
        "年齢": rng.normal(40, 12, 400).round(1),
        "性別": rng.choice(["女性", "男性"], 400),
        "note": rng.choice(AWKWARD, 400),
        "member": rng.random(400) < 0.5,
        "予約日": np.datetime64("2024-01-01") + rng.integers(90, size=400),
        "wait": rng.integers(7200, size=400).astype("timedelta64[s]"),
    })  # fmt: skip
    y = (
        X["年齢"] / 12
        + (X["性別"] == "女性")
        + X.member
        + X["予約日"].dt.month
        + X.note.str.len() / 4
    )
    X.loc[::7, "年齢"] = X.loc[::11, "性別"] = None
    classes = CLASSES[pd.qcut(y, {"two classes": 2}.get(task, 3), labels=False)]
    estimator = make()
    if "n_estimators" in estimator.get_params():
        estimator.set_params(n_estimators=rounds)
    return estimator.fit(X, y if task == "quantity" else classes).model_


for task, listed in [
    ("two classes", CLASSIFIERS),
    ("classes", CLASSIFIERS),
    ("quantity", REGRESSORS),
]:
    MODELS |= {
        f"fitted {name}, {task}": partial(fitted, make, task) for name, make in listed.items()
    }
MODELS["additive"] = partial(
    fitted, lambda: kigi.GradientBoostingClassifier(interaction_cst=2), "classes", "auto"
)
MODELS["fitted isolation"] = partial(fitted, lambda: kigi.IsolationForest(contamination=0.1), None)
MODELS["converted"] = lambda: kigi.convert(foreign_models.fitted("xgboost classes")[0]).model_


def spelled(rng, microseconds, zoned=None):
    """An instant as ISO text, in one of its many spellings: with a zone, with none, or either."""
    minutes = int(rng.choice([0, 0, 540, -210, -480])) * (zoned is not False)
    moment = EPOCH + dt.timedelta(minutes=minutes, microseconds=microseconds)
    if not minutes and microseconds % DAY == 0 and rng.random() < 0.7 and not zoned:
        return moment.date().isoformat()
    precision = "auto" if microseconds % 60_000_000 or rng.random() < 0.5 else "minutes"
    text = moment.isoformat(rng.choice(["T", " "]), precision)
    if moment.microsecond:
        text = text + "999" if rng.random() < 0.5 else text.rstrip("0")
    hours = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}"
    zones = [f"{hours}{mark}{abs(minutes) % 60:02}" for mark in (":", "")]
    zone = str(rng.choice(zones + [hours] * (minutes % 60 == 0) + ["Z", ""] * (not minutes)))
    return text + {None: zone, True: zone or "Z", False: ""}[zoned]


def values_near(rng, column, threshold):
    """Raw values at a threshold and as close as can be on either side."""
    if column.kind == "number":
        with np.errstate(over="ignore"):
            return [float(threshold), *np.nextafter(threshold, [-np.inf, np.inf]).tolist()]
    if column.kind == "boolean":
        return [False, True]
    if not np.isfinite(threshold) or column.has_labels or column.kind == "blank":
        return []
    ticks = [int(threshold) + step for step in (-1, 0, 1)] + [int(threshold // DAY) * DAY]
    if column.kind == "duration":
        return [dt.timedelta(microseconds=tick) for tick in ticks]
    return [spelled(rng, tick, column.zoned if column.checks_zone else None) for tick in ticks]


def odd_values(column):
    return {
        "number": [None, np.nan, np.inf, -np.inf, -0.0, 1.0],
        "text": [None, "", "never seen", *column.labels],
        "words": [None, "", *AWKWARD],
        "code": [None, np.nan, -0.0, 0.5, np.inf, *column.labels],
        "date": [None, "", "2024-02-29"],
        "datetime": [None, "", "2024-02-29"],
    }.get(column.kind, [None])


def rows_for(model, count=300):
    """Random rows of edge values, and then for each split some rows steered to reach it."""
    rng, columns = np.random.default_rng(0), model.schema.inputs.columns
    splits = [(t, n) for t in model.trees for n in t.inner if t.feature[n] < len(columns)]
    splits = [splits[i] for i in rng.permutation(len(splits))[:count]]
    near = [values_near(rng, columns[t.feature[n]], t.threshold[n]) for t, n in splits]
    pools = [odd_values(column) for column in columns]
    for (tree, node), values in zip(splits, near, strict=True):
        pools[tree.feature[node]] += values

    def any_row():
        return {
            c.name: pool[rng.integers(len(pool))] for c, pool in zip(columns, pools, strict=True)
        }

    rows = [any_row() for _ in range(count)]
    visitors = cache(partial(visitors_of, model, [encode_row(row, model.schema) for row in rows]))
    for (tree, node), values in zip(splits, near, strict=True):
        row = rows[visitors(tree).get(node, 0)]
        rows += [{**row, columns[tree.feature[node]].name: value} for value in values]
    return [*rows, dict.fromkeys(model.schema.inputs.names)]


def visitors_of(model, encoded, tree):
    """For each node that any row reaches, one such row."""
    leaves = leaves_of(tree, Table(model.schema, np.array(encoded)))
    visitors, parent = {}, tree.parent
    for row, node in enumerate(leaves.tolist()):
        while node >= 0 and node not in visitors:
            visitors[node], node = row, int(parent[node])
    return visitors


def reference_scores(model, rows):
    encoded = np.array([encode_row(row, model.schema) for row in rows])
    return raw_scores(model, Table(model.schema, encoded))


def expected(model, rows):
    raw = reference_scores(model, rows)
    with np.errstate(over="ignore"):
        return answers(model, raw), linked(model, raw)


@cache
def case(name):
    model = (MODELS | LARGE_MODELS)[name]()
    check_model(model)
    rows = rows_for(model, 40 if name in LARGE_MODELS else 200)
    return model, rows, expected(model, rows)


def assert_same(model, found, wanted):
    scores = np.array(found[1], np.float64).reshape(wanted[1].shape)
    np.testing.assert_allclose(scores, wanted[1], rtol=1e-9, atol=1e-9)
    if model.classes is None:
        np.testing.assert_allclose(np.array(found[0], np.float64), wanted[0], rtol=1e-9, atol=1e-9)
    else:
        assert list(found[0]) == wanted[0].tolist()
