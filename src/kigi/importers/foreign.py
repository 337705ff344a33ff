"""A model as other libraries lay it out, and the one way from there to a kigi model."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.importers.nodes import Coding, ForeignTrees, forest_of
from kigi.kernels.runtime.threads import run, thread_count
from kigi.model.checks import check_model, require
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.table.blanks import Blanks
from kigi.table.limits import MAX_COLUMNS, MAX_LABELS, MAX_TARGETS
from kigi.table.schema import Column, Schema, is_blank, label_of
from kigi.table.target import unnamed_targets

LOG_OF_ZERO = -1000.0  # Finite, and its exponential is 0.
_NODES_AT_ONCE = 1 << 15  # So many stay in the processor's cache.


def unsupported(library: str, what: str) -> InputError:
    return InputError("convert.unsupported", library=library, what=what)


def check_task(library: str, source: Any, model: Model) -> None:
    """Refuse a classifier whose objective gives no classes, and a regressor whose does."""
    if is_classifier(source) if model.classes is None else is_regressor(source):
        raise unsupported(library, f"{type(source).__name__}(objective={source.objective!r})")


def in_batches(read: Callable[[slice], ForeignTrees], sizes: Sequence[int]) -> list[ForeignTrees]:
    """`read` of each run of trees, given about how many nodes every tree has."""
    firsts = np.unique(np.cumsum(sizes) // _NODES_AT_ONCE, return_index=True)[1].tolist()
    return [read(slice(a, b)) for a, b in zip(firsts, [*firsts[1:], len(sizes)], strict=False)]


def assemble(
    names: Sequence[str] | int,
    labels: Mapping[int, Sequence[Any]],
    batches: Sequence[ForeignTrees],
    base: Any,
    blanks: Blanks | None = None,
    **fields: Any,
) -> Model:
    """`names` is a count if the columns have none. `labels` lists categories in code order."""
    count = names if isinstance(names, int) else len(names)
    require(0 < count <= MAX_COLUMNS, "wrong number of columns")
    require(all(0 <= index < count for index in labels), "labels for an unknown column")
    spelled = [f"x{index}" for index in range(count)] if isinstance(names, int) else list(names)
    codings = {index: _labelled(spelled[index], listed) for index, listed in labels.items()}
    codings |= _bare_codings(spelled, labels, batches)
    columns = list(map(Column, spelled))
    for index, coding in codings.items():
        columns[index] = coding.column
    schema = Schema(tuple(columns), named=not isinstance(names, int), blanks=blanks or Blanks())
    if fields.get("link") == "logistic" and len(fields["classes"]) == 1:
        fields["link"] = "softmax"  # Which gives the only class a probability of 1.

    def convert(batch: ForeignTrees) -> Forest:
        with np.errstate(all="ignore"):  # What is not finite is caught by the checks.
            return forest_of(batch, codings)

    trees = Forest.joined(run(convert, batches, thread_count(None)))
    check_model(model := Model(schema, np.array(base, np.float64).ravel(), trees, **fields))
    return model


def target_names(count: int, levels: Sequence[Any] = ()) -> tuple[str, ...]:
    """Quantiles that may cross are targets, since a model of quantiles would sort them."""
    require(count <= MAX_TARGETS, "too many outputs")
    names = tuple(f"y_q{float(level):g}" for level in levels)
    if count == 1:
        return ()
    return names if len(set(names)) == len(names) == count else tuple(unnamed_targets(count))


def classes_of(values: Any) -> Array:
    classes = np.asarray(values)
    if classes.dtype.kind in "OU":
        listed = classes.tolist()
        return np.array(listed, object if isinstance(listed[0], str) else None)
    return classes.copy()


def _labelled(name: str, listed: Sequence[Any]) -> Coding:
    require(len(listed) <= MAX_LABELS, "too many labels")
    present = {code: label for code, label in enumerate(listed) if not is_blank(label)}
    for label in present.values():
        if isinstance(label, timedelta) or label in (np.inf, -np.inf):
            raise InputError("convert.odd_label", column=name, label=str(label))
    numeric = all(isinstance(v, Real) and not isinstance(v, bool) for v in present.values())
    spelled: dict[int, Any] = {c: float(v) if numeric else label_of(v) for c, v in present.items()}
    order = sorted(spelled, key=spelled.__getitem__)
    if len(set(spelled.values())) < len(spelled):
        raise InputError("convert.same_labels", column=name)
    column = Column(name, "code" if numeric else "text", tuple(spelled[code] for code in order))
    # scikit-learn lists NaN if training met it, but reads it as missing. None is a category there.
    blanks = {code: label for code, label in enumerate(listed) if code not in present}
    categories = {code: label for code, label in blanks.items() if not isinstance(label, Real)}
    nulls = [code for code, label in categories.items() if label is None]
    null = nulls[0] if nulls and len(categories) == len(blanks) else None
    return Coding(column, np.array(order, np.int64), tuple(categories), null)


def _bare_codings(
    names: Sequence[str], labels: Mapping[int, Any], batches: Sequence[ForeignTrees]
) -> dict[int, Coding]:
    """A column that has sets and no labels knows the codes that its sets name."""
    named: dict[int, list[Array]] = {}
    for batch in batches:
        if len(batch.sets.nodes):
            features = batch.feature[batch.sets.owners]
            for index in set(batch.feature[batch.sets.nodes].tolist()) - labels.keys():
                require(0 <= index < len(names), "unknown column")
                named.setdefault(index, []).append(batch.sets.codes[features == index])
    codings = {}
    for index, parts in named.items():
        codes = np.unique(np.concatenate(parts))
        column = Column(names[index], "code", tuple(map(float, codes.tolist())), bare_codes=True)
        codings[index] = Coding(column, codes)
    return codings
