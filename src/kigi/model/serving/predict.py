"""Raw scores, and the answers that they stand for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen
from kigi.errors import numbering_rows
from kigi.features.encode import encode
from kigi.features.pairs import PairLayout
from kigi.kernels.predict.link import logistic, softmax
from kigi.kernels.predict.plain import find_leaves
from kigi.kernels.runtime.threads import blocks, run, thread_count
from kigi.kernels.runtime.vectors import BLOCK
from kigi.model.model import Model
from kigi.model.serving.predictor import SMALLEST_BATCH, Finish, Predictor, predictor_of
from kigi.model.threshold import reaches_threshold
from kigi.model.tree import Tree
from kigi.table.encode import row_parts
from kigi.table.table import DENSE_CELLS_AT_ONCE, Matrix, Table, matrix_of

_MOST_ROWS_AT_ONCE = 1 << 15
_FRAME_ROWS_AT_ONCE = 60_000
_CELLS_WITH_PAIRS = 1 << 19
_MOST_STEPS_AT_ONCE = 1 << 26  # About a tenth of a second, after which Ctrl-C is heard.
_STEPS_WORTH_A_THREAD = 1 << 17


def unchanged(model: Model, raw: Array) -> Array:
    return raw


def linked(model: Model, raw: Array) -> Array:
    """Class probabilities, quantities or isolation scores, as rows × outputs."""
    if model.quantiles:
        raw = np.sort(raw)
    match model.link:
        case "logistic" | "softmax":
            is_logistic = model.link == "logistic"
            shares = np.empty((len(raw), 2) if is_logistic else raw.shape)
            (logistic if is_logistic else softmax)(np.ascontiguousarray(raw, np.float64), shares)
            return shares
        case "exp":
            return np.exp(raw)
        case "isolation":
            return -np.exp2(-raw)
    return raw


def answers(model: Model, raw: Array) -> Array:
    """What `predict` returns: a class, quantities, or -1 for an anomaly and 1 otherwise."""
    if model.link == "isolation":
        return np.where(raw[:, 0] < model.cutoff, -1, 1)
    if model.classes is None:
        return linked(model, raw) if model.output_names else linked(model, raw)[:, 0]
    if model.threshold is not None:
        return model.classes.take(reaches_threshold(model, raw))
    return model.classes.take(raw[:, 0] > 0 if model.link == "logistic" else raw.argmax(axis=1))


def answer(model: Model, raw: Array) -> Any:
    """`answers` for one row, as a plain Python value and without arrays where it can."""
    if model.threshold is not None:
        return answers(model, raw).item()
    if model.classes is not None:
        return model.classes.item(int(raw.item() > 0 if model.link == "logistic" else raw.argmax()))
    if model.output_names:
        return linked(model, raw)[0].tolist()
    return raw.item() if model.link == "identity" else answers(model, raw).item()


def raw_scores(model: Model, table: Table, threads: int = 1) -> Array:
    """Rows × outputs, before the link."""
    return finished_scores(model, table, unchanged, threads)


def predict_input(model: Model, X: Any, finish: Finish, threads: int, owner: str) -> Array:
    """`finished_scores` of whatever the user calls X. `owner` names the estimator in errors."""
    predictor = predictor_of(model)
    is_quick = predictor.steps_per_row * _FRAME_ROWS_AT_ONCE <= 4 * _MOST_STEPS_AT_ONCE
    parts = row_parts(X, model.schema.inputs, _FRAME_ROWS_AT_ONCE) if is_quick else [X]

    def predict(part: Any) -> Array:
        table = encode(part, predictor.encoded, owner, predictor.unused, threads)
        return finished_scores(model, table, finish, threads)

    def of_part(index: int) -> Array:
        with numbering_rows(lambda row: index * _FRAME_ROWS_AT_ONCE + row):
            return predict(parts[index])

    if len(parts) == 1:
        return predict(X)
    return np.concatenate(run(of_part, range(len(parts)), threads))


def finished_scores(model: Model, table: Table, finish: Finish, threads: int = 1) -> Array:
    """`finish(model, raw_scores(...))`, done block by block."""
    return _by_block(lambda own, *rows: own.finished(finish, *rows), model, table, threads)


def score_row(model: Model, encoded: Array) -> Array:
    """The raw scores of one encoded row, as 1 × outputs."""
    # Read-only like a batch, to share its compiled kernel. The keyword would cost a few per cent.
    encoded.setflags(False)  # type: ignore[call-arg]
    predictor = predictor_of(model)
    if predictor.pairs and len(encoded) < len(model.schema):
        encoded = frozen(predictor.pairs.appended(Matrix(encoded, 0, 1), 1)[0])
    return predictor.scores((encoded, 0, 1), 1)


def first_tree_leaves(model: Model, table: Table, threads: int = 1) -> Array:
    """`leaves_of` the model's first tree, by the fast engine where that can tell."""
    if not predictor_of(model).is_one_tree:
        return leaves_of(model.trees[0], table, threads)
    return _by_block(lambda own, rows, n: own.walker.leaves(*rows, n), model, table, threads)


def leaves_of(tree: Tree, table: Table, threads: int = 1) -> Array:
    """The node that each row ends at. One that would go both ways follows the heavier child."""
    leaves = np.empty(table.n_rows, np.int32)

    def walk(matrix: Matrix, found: Array, span: tuple[int, int]) -> None:
        rows = matrix.from_row(span[0])
        find_leaves(tree.splits, table.schema.unseen_codes, *rows, found[slice(*span)])

    for first, values in table.dense_parts():
        spans = blocks(len(values), _MOST_ROWS_AT_ONCE)
        run(partial(walk, matrix_of(values), leaves[first:]), spans, threads)
    return leaves


def _by_block(
    work: Callable[[Predictor, Matrix, int], Array], model: Model, table: Table, threads: int
) -> Array:
    """Join the results of `work(predictor, matrix, count)` over blocks of rows.

    The table may lack the model's last pairs, which are then added a block at a time.
    """
    predictor, n_rows = predictor_of(model), table.n_rows
    pairs = predictor.pairs if len(table.schema) < len(model.schema) else None
    if pairs:
        work = partial(_with_pairs, work, pairs)
    if n_rows <= BLOCK and not table.is_sparse:
        return work(predictor, matrix_of(table.values), n_rows)
    size = _block_rows(n_rows, predictor.steps_per_row, thread_count(threads))
    if pairs:
        size = min(size, max(1, _CELLS_WITH_PAIRS // (BLOCK * len(model.schema))) * BLOCK)
    if table.is_sparse and not pairs:
        columns, model = predictor.narrowed
        size = min(size, max(SMALLEST_BATCH, DENSE_CELLS_AT_ONCE // len(columns)))
    elif not table.is_sparse:
        whole = matrix_of(table.values)

    def block(start: int, stop: int) -> Array:
        if table.is_sparse and pairs:
            return work(predictor, matrix_of(table.take(slice(start, stop)).dense()), stop - start)
        if table.is_sparse:
            part = Table(model.schema, table.values[start:stop][:, columns])
            return work(predictor_of(model), matrix_of(part.dense()), stop - start)
        return work(predictor, whole.from_row(start), stop - start)

    if n_rows <= size:
        return block(0, n_rows)
    head = block(0, SMALLEST_BATCH)  # Lays the model out once, and shows what a result is like.
    result = np.empty((n_rows, *head.shape[1:]), head.dtype)
    result[: len(head)] = head

    def fill(start: int) -> None:
        result[start : start + size] = block(start, min(start + size, n_rows))

    run(fill, range(len(head), n_rows, size), threads)
    return result


def _with_pairs(
    work: Callable[[Predictor, Matrix, int], Array], pairs: PairLayout, predictor: Predictor,
    rows: Matrix, count: int,
) -> Array:  # fmt: skip
    return work(predictor, matrix_of(pairs.appended(rows, count)), count)


def _block_rows(n_rows: int, steps_per_row: int, threads: int) -> int:
    """Blocks of equal size, as many for each thread, and none too long to interrupt."""
    most = min(_MOST_ROWS_AT_ONCE, max(BLOCK, _MOST_STEPS_AT_ONCE // steps_per_row))
    threads = max(1, min(threads, n_rows * steps_per_row // _STEPS_WORTH_A_THREAD))
    count = threads * (n_rows // (threads * most) + 1)
    return (n_rows // (count * BLOCK) + 1) * BLOCK
