"""JSON Lines, or a JSON array, in which each object is a row."""

import codecs
import re
from collections.abc import Sequence
from typing import IO

import polars as pl

from kigi.io.formats.columnar import POLARS_ERRORS, damaged
from kigi.io.request import Request

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"')


class JsonRows:
    def __init__(self, file: IO[bytes], request: Request) -> None:
        file.seek(0)
        content = file.read().removeprefix(codecs.BOM_UTF8)
        read = pl.read_json if re.match(rb"\s*\[", content) else pl.read_ndjson
        try:
            self._frame = read(content, infer_schema_length=None)
        except POLARS_ERRORS as error:
            raise damaged(request.path, error, "files.not_json_rows") from error
        if all(dtype.is_nested() for dtype in self._frame.dtypes):  # It holds columns, say.
            raise request.error("not_json_rows", detail=self._frame.columns[0][:100])
        self.names = self._frame.columns

    def read(self, names: Sequence[str], start: int, length: int) -> list[pl.Series]:
        return [self._frame.get_column(name).slice(start, length) for name in names]
