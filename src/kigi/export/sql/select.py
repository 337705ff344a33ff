"""A model as one SELECT, made of steps: read the columns, add up the trees, apply the link."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from kigi.errors import InputError, check_choice
from kigi.export.anomaly.sql import ScoreSteps
from kigi.export.intervals import sql_bounds, with_bounds
from kigi.export.program import InputColumn, Program
from kigi.export.sql.dialects import DIALECTS, Dialect, identifier
from kigi.export.sql.features import FeatureSteps
from kigi.export.sql.inputs import SqlReader
from kigi.export.sql.query import Query
from kigi.export.sql.single_tree import is_small_single_tree, single_tree_cases
from kigi.export.sql.trees import ScoreTerms
from kigi.table.schema import label_of
from kigi.words import say

_ARGUMENTS = 100  # SQLite allows 127.
_LOWEST_EXPONENT = -700.0  # PostgreSQL raises an error where exp would give 0 or infinity.
_HIGHEST_EXPONENT = 709.782712893384


def sql_source(
    program: Program,
    dialect: str = "sqlite",
    table: str | Sequence[str] = "data",
    keep: str | Sequence[str] = (),
    lang: str = "en",
    interval: float | None = None,
) -> str:
    """`table` is a name, or its parts as in ("sales", "orders"). `keep` lists columns to copy."""
    check_choice("dialect", dialect, DIALECTS)
    program, bounds = with_bounds(program, interval)
    program.refuse_unwritable("SQL")
    engine, parts, kept = DIALECTS[dialect], _names("table", table), _names("keep", keep)
    if not parts:
        raise InputError("export.sql_name", option="table", value=table)
    used = [item for item in program.inputs if item.used]
    _check_columns([*used, *program.texts], dialect)
    prefix = "kigi_"
    while any(name.lower().startswith(prefix) for name in (*program.model.schema.names, *parts)):
        prefix += "_"
    query = Query(engine, prefix, ".".join(map(identifier, parts)) + " AS source")
    # Unless it is qualified, SQLite takes the name of a column that is not there for text.
    copies = {query.name(f"kept_{i}"): f"source.{identifier(name)}" for i, name in enumerate(kept)}
    inputs = {identifier(item.name): item for item in used}
    complaint = say("export.bad_value", lang)

    def reader(item: InputColumn) -> SqlReader:
        cell, hint = f"source.{identifier(item.name)}", ""
        if item.column.checks_zone:
            hint = say("export.with_zone" if item.column.zoned else "export.without_zone", lang)
        return engine.reader(item, cell, engine.syntax, complaint, hint)

    features = FeatureSteps(program, query, complaint)
    texts = {features.text(item.index): reader(item).words() for item in program.texts}
    query.add_step(copies | {name: reader(item).read() for name, item in inputs.items()} | texts)
    query.kept = list(copies)
    if any(item.stand_ins or item.unseen_is_blank or item.column.ordered for item in used):
        values = {name: _with_blanks(item, name, engine) for name, item in inputs.items()}
        query.add_step(values, list(texts))
    features.add()
    results = _results(program, query, features.values, bounds)
    items = [f"{copy} AS {identifier(name)}" for copy, name in zip(copies, kept, strict=True)]
    items += [f"{text} AS {identifier(name)}" for name, text in results]
    steps, listed = ", ".join(query.steps), ",\n  ".join(items)
    note = f"/* A model exported by kigi {import_module('kigi').__version__}, for {dialect}. */"
    order = (
        f" ORDER BY {features.row_key}" if features.row_key and not engine.joins_keep_order else ""
    )
    return f"WITH {note}\n{steps}\nSELECT\n  {listed}\nFROM {query.source}{order}\n"


def _results(
    program: Program, query: Query, values: dict[int, str], bounds: Any
) -> list[tuple[str, str]]:
    if not bounds and is_small_single_tree(program):
        names = _result_names(program, query.dialect)
        return list(zip(names, single_tree_cases(program, query.dialect, values), strict=True))
    raw = _add_scores(program, query, values)
    if program.scoring:
        results = ScoreSteps(program, query, raw, values).results()
    else:
        results = _link(program, query, raw)
    if bounds:
        spread = _exp(raw[1], query.dialect) if bounds.has_spread else None
        results = sql_bounds(bounds, query, results[0][1], spread)
    return results


def _names(option: str, value: Any) -> list[str]:
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) and name and "\0" not in name for name in names):
        raise InputError("export.sql_name", option=option, value=value)
    return names


def _check_columns(inputs: list[InputColumn], dialect: str) -> None:
    seen: dict[bytes, str] = {}
    for item in inputs:
        if not item.name:
            raise InputError("export.nameless", target="SQL", position=item.index)
        other = seen.setdefault(DIALECTS[dialect].identity(item.name), item.name)
        if other != item.name:
            raise InputError("export.same_name", dialect=dialect, first=other, second=item.name)


def _with_blanks(item: InputColumn, value: str, dialect: Dialect) -> str:
    """NULL for whatever else the model takes for a blank, and an ordered label's position."""
    if item.column.ordered:
        literal = dialect.syntax.literal
        cases = (f"WHEN {literal(x)} THEN {literal(float(i))}" for i, x in enumerate(item.labels))
        return f"CASE {value} {' '.join(cases)} END"
    if item.stand_ins:
        low, high = map(dialect.syntax.number, item.stand_ins)
        return f"CASE WHEN {value} NOT BETWEEN {low} AND {high} THEN {value} END"
    if not item.unseen_is_blank:
        return value
    labels = ", ".join(map(dialect.syntax.literal, item.labels)) or "NULL"
    return f"CASE WHEN {dialect.syntax.tests['in'].format(x=value, y=labels)} THEN {value} END"


def _add_scores(program: Program, query: Query, values: dict[int, str]) -> list[str]:
    """Add the steps that sum the raw scores, and give the names of their columns."""
    syntax, is_exact = query.dialect.syntax, program.may_tie or len(program.model.trees) < 2
    leaf = syntax.number if is_exact else query.dialect.near_number or syntax.number
    terms = ScoreTerms(program, syntax, query.prefix, values, leaf)
    carried = list(values.values())
    for shares in terms.shares:
        query.add_step(shares, carried)
        carried += shares
    names = [query.name(f"raw_{k}") for k in range(program.model.n_outputs)]
    totals = list(map(query.dialect.syntax.number, program.model.base.tolist()))
    longest = max(1, *map(len, terms.by_output))
    for start in range(0, longest, query.dialect.terms_a_step):
        stop = start + query.dialect.terms_a_step
        sums = {
            name: query.dialect.add([total, *own[start:stop]])
            for name, total, own in zip(names, totals, terms.by_output, strict=True)
        }
        query.add_step(sums, carried if stop < longest or program.scoring else ())
        totals = [f"{query.source}.{name}" for name in names]
    return names


def _link(program: Program, query: Query, raw: list[str]) -> list[tuple[str, str]]:
    """The name and the expression of each column of the result."""
    model, number = program.model, query.dialect.syntax.number
    if model.task == "classification":
        return _classify(program, query, raw)
    if model.cutoff is not None:
        verdict = f"CASE WHEN {raw[0]} < {number(float(model.cutoff))} THEN -1 ELSE 1 END"
        return [("prediction", verdict), ("score", f"-power({number(2.0)}, -{raw[0]})")]
    if model.quantiles:
        _sort(query, raw)
    if model.link == "exp":
        overflow = f"> {number(_HIGHEST_EXPONENT)} THEN {number(float('inf'))}"
        raw = [f"CASE WHEN {own} {overflow} ELSE {_exp(own, query.dialect)} END" for own in raw]
    return list(zip(_result_names(program, query.dialect), raw, strict=False))


def _sort(query: Query, names: list[str]) -> None:
    """Odd-even transposition: each step puts every other pair of neighbours in order."""
    for step in range(len(names)):
        ordered = {name: f"{query.source}.{name}" for name in names}
        for first, second in zip(names[step % 2 :: 2], names[step % 2 + 1 :: 2], strict=False):
            a, b = ordered[first], ordered[second]
            ordered[first] = f"CASE WHEN {a} > {b} THEN {b} ELSE {a} END"
            ordered[second] = f"{query.dialect.greatest}({a}, {b})"
        query.add_step(ordered)


def _classify(program: Program, query: Query, raw: list[str]) -> list[tuple[str, str]]:
    dialect, best, total = query.dialect, query.name("best"), query.name("total")
    # Log-odds are a softmax in which the first class always scores 0.
    scores = [dialect.syntax.number(0.0), *raw] if program.model.link == "logistic" else raw
    highest = _grouped(scores, lambda group: f"{dialect.greatest}({', '.join(group)})")
    query.add_step({best: highest}, raw)
    shares = scores
    if program.model.link != "identity":
        odds = [_exp(f"{score} - {best}", dialect) for score in scores]
        added = _grouped(odds, lambda group: f"({' + '.join(group)})")
        query.add_step({total: added}, [*raw, best])
        shares = [f"{value} / {total}" for value in odds]
    choices = "".join(
        f"\n    WHEN {score} THEN {dialect.syntax.literal(label)}"
        for score, label in zip(scores, program.classes, strict=True)
    )
    if program.model.threshold is not None:
        first, second = map(dialect.syntax.literal, program.classes)
        reaches = program.second_class(raw, dialect.syntax.number)
        prediction = f"CASE WHEN {reaches} THEN {second} ELSE {first} END"
    else:
        prediction = f"CASE {best}{choices}\n  END"
    return list(zip(_result_names(program, dialect), [prediction, *shares], strict=True))


def _result_names(program: Program, dialect: Dialect) -> list[str]:
    """Classes or outputs whose names the database cannot tell apart are numbered."""
    outputs = program.model.output_names
    stem = "prediction" if outputs else "probability"
    names = [f"{stem}_{own}" for own in outputs or map(label_of, program.classes)]
    if len(set(map(dialect.identity, names))) < len(names):
        names = [f"{stem}_{k}" for k in range(len(names))]
    return names if outputs else ["prediction", *names]


def _exp(exponent: str, dialect: Dialect) -> str:
    return f"exp({dialect.greatest}({exponent}, {dialect.syntax.number(_LOWEST_EXPONENT)}))"


def _grouped(items: list[str], combine: Callable[[list[str]], str]) -> str:
    """Combine any number of items, a limited number at a time."""
    while len(items) > 1:
        groups = [items[start : start + _ARGUMENTS] for start in range(0, len(items), _ARGUMENTS)]
        items = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return items[0]
