"""A folder of Parquet files as one table, in pieces that any process can read for itself."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from kigi.errors import InputError
from kigi.io.formats.columnar import Columnar
from kigi.io.formats.grid import Source
from kigi.kernels.runtime.threads import blocks
from kigi.table.limits import MAX_FILE_COLUMNS
from kigi.table.names import without_index

_CELLS_PER_PIECE = 1 << 24
_HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """Some rows of one file."""

    path: Path
    start: int
    stop: int
    constants: dict[str, Any]  # Columns that the file's folders name, as in year=2024/.
    types: dict[str, Any]  # The whole table's, which are wide enough for every file.

    def read(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        names, length = list(self.types if names is None else names), self.stop - self.start
        with self.path.open("rb") as file:
            columnar = Columnar(file, self.path)
            present = set(columnar.names)
            found = columnar.read([name for name in names if name in present], self.start, length)
        stored = {column.name: column for column in found}
        columns = (
            stored[name] if name in stored else _constant(self.constants[name], length)
            for name in names
        )
        pairs = zip(names, columns, strict=True)
        return pl.DataFrame({name: own.alias("").cast(self.types[name]) for name, own in pairs})


class Pieces(Source):
    """There is at least one piece, if only an empty one."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces, self.names = pieces, list(pieces[0].types)

    def parts(self) -> Iterator[pl.DataFrame]:
        return map(Piece.read, self.pieces)


def parquet_pieces(path: Path, needed: Sequence[str] = ()) -> Pieces:
    """A folder's files in the order of their names, with 2 before 10; or one file."""
    path = path.expanduser().resolve(strict=True)
    files = _files_in(path) if path.is_dir() else [path]
    constants = _named_by_folders([file.relative_to(path).parts[:-1] for file in files])
    schemas, lengths = [], []
    for file, own in zip(files, constants, strict=True):
        with file.open("rb") as content:
            columnar = Columnar(content, file)
            empty = columnar.read(without_index(columnar.names, needed), 0, 0)
            schema = {column.name: column.dtype for column in empty}
            lengths.append(columnar.height())
        schemas.append(
            schema | {n: _constant(v, 0).dtype for n, v in own.items() if n not in schema}
        )
    types = _common_types(files, schemas)
    if len(types) > MAX_FILE_COLUMNS:
        raise InputError("files.too_wide", path=path, found=len(types), limit=MAX_FILE_COLUMNS)
    pieces = [
        Piece(file, *span, own, types)
        for file, own, length in zip(files, constants, lengths, strict=True)
        for span in blocks(length, 1 + _CELLS_PER_PIECE // max(1, len(types)))
    ]
    return Pieces(pieces or [Piece(files[0], 0, 0, constants[0], types)])


def _files_in(folder: Path) -> list[Path]:
    """Writers keep their own records, and unfinished work, under names that start with _ or ."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(re.match(r"[_.][^=]*$", part) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError("cluster.no_parquet", path=folder)

    def in_natural_order(file: Path) -> tuple[list[Any], Path]:
        parts = re.split(r"([0-9]+)", file.as_posix())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], file

    return sorted(files, key=in_natural_order)


def _named_by_folders(folders: list[tuple[str, ...]]) -> list[dict[str, Any]]:
    """Each file's values: whole numbers in a column of nothing else, and otherwise text."""
    pairs = ((map(unquote, part.split("=", 1)) for part in own if "=" in part) for own in folders)
    found = [{n: None if v == _HIVE_BLANK else v for n, v in own} for own in pairs]
    is_whole = re.compile(r"-?(0|[1-9][0-9]{0,17})").fullmatch
    text = {n for own in found for n, v in own.items() if v is not None and not is_whole(v)}
    return [{n: v if v is None or n in text else int(v) for n, v in own.items()} for own in found]


def _common_types(files: list[Path], schemas: list[dict[str, Any]]) -> dict[str, Any]:
    types = dict(schemas[0])
    for file, schema in zip(files, schemas, strict=True):
        if odd := schema.keys() ^ types.keys():
            raise InputError("cluster.files_differ", path=file, other=files[0], column=min(odd))
        for name in (name for name in types if schema[name] != types[name]):
            pair = schema[name], types[name]
            if pl.Null not in pair and len({_family(dtype) for dtype in pair}) > 1:
                raise InputError("cluster.files_differ", path=file, other=files[0], column=name)
            empty = [pl.DataFrame(schema={"": dtype}) for dtype in pair]
            is_text = pl.Null not in pair and _family(pair[0]) is str
            types[name] = (
                pl.String if is_text else pl.concat(empty, how="vertical_relaxed").dtypes[0]
            )
    return types


def _family(dtype: Any) -> Any:
    return float if dtype.is_numeric() else dtype.to_python()


def _constant(value: Any, length: int) -> pl.Series:
    return pl.Series([value]).new_from_index(0, length)
