"""A text file of any encoding, as UTF-8."""

import codecs
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import chardet

from kigi.io.request import Request

_SAMPLE_BYTES = 1 << 16
_NARROW_KANA = re.compile(rb"[\xb1-\xdd](?:[\xa5-\xdd]|(?<=[\xb3\xb6-\xc4\xca-\xce])[\xde\xdf])*")
_BARE_RETURN = re.compile(rb"\r[^\r\n]")


def _encoding_of(file: IO[bytes], request: Request) -> str:
    sample = _non_ascii_cells(file)
    encoding = chardet.detect(
        sample,
        prefer_superset=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["shift_jis_2004"],  # Windows writes cp932, where 髙 has its place.
    )["encoding"]
    if _is_narrow_kana(sample):
        encoding = "CP932"
    if encoding is None:
        raise request.error("not_a_table")
    if not encoding.lower().startswith("utf"):
        request.note("files.encoding", encoding=encoding)
    return encoding


def _is_narrow_kana(sample: bytes) -> bool:
    """Banks and tills write names in half-width katakana, which chardet takes for Korean.

    A two-byte encoding has no word of odd length, and Cyrillic has no letters as low as "ｱ".
    """
    words = re.findall(rb'[^\s"]+', sample)
    kana = [word for word in words if _NARROW_KANA.fullmatch(word)]
    has_sign = any(len(word) % 2 and len(word) > 1 and min(word) < 0xC0 for word in kana)
    return has_sign and 2 * len(kana) >= len(words)


def _non_ascii_cells(file: IO[bytes]) -> bytes:
    """The cells that are not plain ASCII. Among a table's digits, chardet would miss them."""
    file.seek(0)
    start = part = file.read(_SAMPLE_BYTES)
    if b"\0" in start or b"\x1b$B" in start:  # Wide or shifting text has no cells as bytes.
        return start
    while part and part.isascii():
        part = file.read(_SAMPLE_BYTES)
    lines = part + file.read(_SAMPLE_BYTES) + file.readline(1 << 20)
    cells = lines.translate(bytes.maketrans(b";\t\r\n", b",,,,")).split(b",")
    return b" ".join({cell: None for cell in cells if not cell.isascii()})


@contextmanager
def as_utf8(file: IO[bytes], request: Request) -> Iterator[IO[bytes]]:
    """The file or a copy of it, in UTF-8 and in lines that end with a line feed."""
    encoding = request.encoding or _encoding_of(file, request)
    file.seek(0)
    has_bare_returns = _BARE_RETURN.search(file.read(_SAMPLE_BYTES))
    file.seek(0)
    try:
        if codecs.lookup(encoding).name.startswith("utf-8") and not has_bare_returns:
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
            parts = iter(partial(file.read, _SAMPLE_BYTES), b"")
            copy.writelines(decoder.decode(part).encode() for part in parts)
            copy.write(decoder.decode(b"", True).encode())
            yield copy
    except UnicodeError:
        raise request.error("undecodable", encoding=encoding) from None
