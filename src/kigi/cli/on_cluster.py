"""`--scheduler`: the workers read the Parquet files, and the rows never come here to be fitted."""

import shutil
import uuid
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, compress
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl

from kigi.cli.data import (
    DataFile,
    NewColumns,
    as_categories,
    labelled_rows,
    numbered_targets,
    write_frames,
)
from kigi.cli.fitting.choosing import features_of, with_task
from kigi.cli.output import note
from kigi.cluster.pieces import in_order, lazy_pairs
from kigi.errors import InputError, naming_rows, row_name
from kigi.estimators.dask_support import fit_on_cluster
from kigi.features.feature import text_columns
from kigi.io.formats.folder import Piece, Pieces, parquet_pieces
from kigi.io.joining import AppendedTable
from kigi.io.known import KnownReader
from kigi.io.names import positions_of
from kigi.io.request import Request
from kigi.io.write import Style, check_room
from kigi.words import say

_ROWS_TO_JUDGE_BY = 100_000


@dataclass(frozen=True)
class ClusterJob:
    """What to learn, judged from the first rows of the columns and a sample of the target."""

    pieces: list[Piece]
    first_rows: pl.DataFrame
    targets: pl.Series
    classify: bool
    n_rows: int
    as_text: set[str]
    starts: list[tuple[int, int]]  # The rows before each piece: with a target, and in all.

    def numbered_target(self, position: int) -> tuple[int, Any]:
        """The row in the files, and the target, of one of the rows that were fitted."""
        index = bisect_right(self.starts, position, key=itemgetter(0)) - 1
        fitted_before, first_row = self.starts[index]
        column = self.pieces[index].read([self.targets.name]).to_series()
        return numbered_targets([column], first_row).row(position - fitted_before)

    def fit(self, estimator: Any) -> None:
        task = "classify" if self.classify else "regress"
        names = self.first_rows.columns
        read = partial(_X_and_y, names, self.targets.name, self.as_text, task)
        fit_on_cluster(estimator, dict(zip("Xy", lazy_pairs(read, self.pieces), strict=True)))


def cluster_job(
    data: DataFile,
    target: str,
    task: str | None,
    ignored: Sequence[str],
    kept: Sequence[str],
    reads_words: bool,
) -> ClusterJob:
    source = _parquet(data)

    def named(wanted: Sequence[str]) -> set[str]:
        return {source.names[index] for index in positions_of(wanted, source.names)}

    (target,), as_text, pieces = named([target]), named(data.options.get("text", ())), source.pieces
    *firsts, total = accumulate((piece.stop - piece.start for piece in pieces), initial=0)
    if not total:
        raise InputError("table.no_rows")
    survey = partial(_some_targets, target, as_text, -(-total // _ROWS_TO_JUDGE_BY))
    counts, samples = zip(*in_order(survey, pieces), strict=True)
    if not (n_rows := sum(counts)):
        raise InputError("fit.all_blank", column=target)
    if n_rows < total:
        note("fit.blank_targets", count=total - n_rows, column=target)
    targets, classify = with_task(pl.concat(samples), task)
    left_out = named(ignored) | {target}
    names = [name for name in source.names if name not in left_out]
    labelled = [piece for piece, count in zip(pieces, counts, strict=True) if count]
    first_rows = _first_rows(labelled, [*names, target], as_text)[:, :-1]
    starts = list(compress(zip(accumulate(counts, initial=0), firsts, strict=False), counts))
    X = features_of(first_rows, kept, reads_words)
    return ClusterJob(labelled, X, targets, classify, n_rows, as_text, starts)


def write_with(data: DataFile, estimator: Any, new_columns: NewColumns, out: Path | None) -> None:
    """`DataFile.write_with` by the workers. They write an `out` with no extension as a folder."""
    pieces, estimator.n_jobs = _parquet(data, estimator.model_.schema.inputs.names).pieces, 1
    check_room(out, (piece.stop - piece.start for piece in pieces))
    request = Request(data.path, **data.options, dialect=getattr(estimator, "file_habits_", {}))
    joined = partial(_joined, estimator.model_.schema, new_columns, request)
    joined(pieces[0]._replace(stop=pieces[0].start), note)  # Says what there is to say, once.
    if out is None or out.suffix or out.exists():
        write_frames(in_order(joined, pieces), out, Style)
        return
    draft = out.resolve().with_name(f".kigi-{uuid.uuid4().hex[:12]}.tmp")
    draft.mkdir()
    try:
        paths = (draft / f"part-{number:05}.parquet" for number in range(len(pieces)))
        list(in_order(partial(_write_piece, joined), list(zip(pieces, paths, strict=True))))
        draft.rename(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    note("command.wrote", path=out)


def _parquet(data: DataFile, needed: Sequence[str] = ()) -> Pieces:
    if data.file is not None:
        data.file.seek(0)
        if not data.path.is_file() or data.file.read(4) != b"PAR1":
            raise InputError("cluster.not_parquet", path=data.path)
    return parquet_pieces(data.path, needed)


def _labelled(piece: Piece, names: Sequence[str], as_text: set[str]) -> pl.DataFrame:
    """The rows whose target, the last of `names`, is not blank."""
    types = piece.types | dict.fromkeys(as_text, pl.String)
    return labelled_rows(piece._replace(types=types).read(names), names[-1])


def _first_rows(pieces: list[Piece], names: list[str], as_text: set[str]) -> pl.DataFrame:
    frames, wanted = [], _ROWS_TO_JUDGE_BY
    for piece in pieces:
        frames.append(_labelled(piece, names, as_text).head(wanted))
        if not (wanted := wanted - len(frames[-1])):
            break
    return pl.concat(frames)


def _some_targets(target: str, as_text: set[str], step: int, piece: Piece) -> tuple[int, pl.Series]:
    values = _labelled(piece, [target], as_text).to_series().alias("")
    return len(values), values.gather_every(step).alias(target)


def _X_and_y(
    names: list[str], target: str, as_text: set[str], task: str, piece: Piece
) -> tuple[pl.DataFrame, pl.Series]:
    table = _labelled(piece, [*names, target], as_text)
    return as_categories(table[:, :-1], as_text), with_task(table.to_series(-1), task)[0]


def _joined(
    schema: Any, new_columns: NewColumns, request: Request, piece: Piece,
    note: Callable[..., None] = lambda key, **values: None,
) -> pl.DataFrame:  # fmt: skip
    source, texts = Pieces([piece]), [schema.names[index] for index in text_columns(schema)]
    reader = KnownReader(source, schema.inputs.columns, request, schema.named, (), texts)
    with naming_rows(partial(_row_of, piece)):
        return pl.concat(AppendedTable(source, reader, new_columns, True, note).frames())


def _row_of(piece: Piece, row: int, lang: str) -> str:
    return say("command.row_of", lang, row=row_name(piece.start + row, lang), path=piece.path)


def _write_piece(joined: Callable[[Piece], pl.DataFrame], job: tuple[Piece, Path]) -> None:
    joined(job[0]).write_parquet(job[1])
