"""A Parquet or Feather file, from which some rows and columns can be read without the rest."""

import base64
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.util import find_spec
from typing import IO, Any

import polars as pl

from kigi.errors import InputError
from kigi.table.arrow import ODD_OFFSET, series_of, without_extension, zone_of_offset
from kigi.table.atomic import PathLike

FEATHER = b"ARROW1\0\0"
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_SCHEMA_BYTES = 1 << 20
_SWITCH, _SWITCH_LOCK = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR", threading.Lock()


def damaged(path: PathLike, error: BaseException, key: str = "files.damaged") -> InputError:
    return InputError(key, path=os.fspath(path), detail=str(error).partition("\n")[0][:100])


class Columnar:
    """Polars reads it, unless it has a type that Polars lacks. PyArrow then reads all of it."""

    def __init__(self, file: IO[bytes], path: PathLike) -> None:
        self._file, self._path = file, path
        self._is_feather = _rewound(file).read(len(FEATHER)) == FEATHER
        try:
            schema = file.read(_SCHEMA_BYTES) if self._is_feather else _schema_of(file)
        except (*POLARS_ERRORS, ValueError) as error:
            raise damaged(path, error) from error
        self._has_odd_offset = re.search(ODD_OFFSET.encode() + b"\0", schema) is not None
        # In Feather, Polars would print a panic over such a type before it gave up.
        self._whole = self._by_pyarrow() if self._is_feather and find_spec("pyarrow") else None
        self.names: list[str] = self._query(_types_of).names()

    def height(self) -> int:
        return int(self._query(lambda scan: scan.select(pl.len()).collect().item()))

    def read(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        positions = {name: index for index, name in enumerate(self.names)}
        wanted = pl.all() if names == self.names else pl.nth([positions[name] for name in names])
        return list(
            self._query(lambda scan: _plain(scan.slice(start, length).select(wanted).collect()))
        )

    def _query(self, query: Callable[[pl.LazyFrame], Any]) -> Any:
        if self._whole is None:
            scan: Any = pl.scan_ipc if self._is_feather else pl.scan_parquet
            try:
                with _any_zone_allowed() if self._has_odd_offset else nullcontext():
                    return query(scan(_rewound(self._file)))
            except POLARS_ERRORS as error:
                if not find_spec("pyarrow"):
                    raise damaged(self._path, error, "files.needs_pyarrow") from error
            self._whole = self._by_pyarrow()
        return query(self._whole)

    def _by_pyarrow(self) -> pl.LazyFrame:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        content = pa.BufferReader(_rewound(self._file).read())
        try:
            if self._is_feather:
                table = pa.ipc.open_file(content).read_all()
            else:
                table = ParquetFile(content).read()
            table.validate(full=True)
            pairs = zip(table.column_names, table.columns, strict=True)
            return pl.DataFrame([series_of(column).alias(name) for name, column in pairs]).lazy()
        except (pa.ArrowException, UnicodeError, *POLARS_ERRORS) as error:
            raise damaged(self._path, error) from error


def _rewound(file: IO[bytes]) -> IO[bytes]:
    """Polars moves the descriptor behind Python's buffer, which only a seek from the end drops."""
    file.seek(0, os.SEEK_END)
    file.seek(0)
    return file


def _types_of(scan: pl.LazyFrame) -> pl.Schema:
    types = scan.collect_schema()
    for dtype in set(types.dtypes()):
        pl.Series(dtype=dtype)  # Polars lists a decimal of any width, and refuses it only here.
    return types


def _schema_of(parquet: IO[bytes]) -> bytes:
    return base64.b64decode(pl.read_parquet_metadata(_rewound(parquet)).get("ARROW:schema", ""))


@contextmanager
def _any_zone_allowed() -> Iterator[None]:
    """Polars' only switch for a zone such as +05:30 is in the environment, so it is put back."""
    with _SWITCH_LOCK, ExitStack() as undo:
        if _SWITCH not in os.environ:
            os.environ[_SWITCH] = "1"
            undo.callback(os.environ.pop, _SWITCH)
        yield


def _plain(frame: pl.DataFrame) -> list[pl.Series]:
    columns = [without_extension(column) for column in frame.get_columns()]
    return [
        column.alias("").dt.convert_time_zone(zone_of_offset(zone)).alias(column.name)
        if re.fullmatch(ODD_OFFSET, zone := getattr(column.dtype, "time_zone", None) or "")
        else column
        for column in columns
    ]
