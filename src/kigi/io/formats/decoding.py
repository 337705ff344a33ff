"""A text file of any encoding, as UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import chardet

from kigi.io.request import Request

_SAMPLE_BYTES = 1 << 16
_NARROW_KANA = re.compile(rb"[\xb1-\xdd](?:[\xa5-\xdd]|(?<=[\xb3\xb6-\xc4\xca-\xce])[\xde\xdf])*")
_BARE_RETURN = re.compile(rb"\r[^\r\n]")


def encoding_of(file: IO[bytes], request: Request) -> str:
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


def as_utf8(file: IO[bytes], encoding: str) -> IO[bytes]:
    """The file from its start, without a byte-order mark, in lines that end with a line feed."""
    file.seek(0)
    start = file.read(_SAMPLE_BYTES)
    if codecs.lookup(encoding).name.startswith("utf-8") and not _BARE_RETURN.search(start):
        file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
        return file
    file.seek(0)
    return io.BufferedReader(_ChunkReader(_recoded(file, encoding)))


def _recoded(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    for index, part in enumerate(iter(partial(file.read, _SAMPLE_BYTES), b"")):
        text = decoder.decode(part)
        yield (text if index else text.removeprefix("\ufeff")).encode()
    yield decoder.decode(b"", True).encode()


class _ChunkReader(io.RawIOBase):
    """Pieces of bytes as a readable file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(piece))
        buffer[:size], self._rest = piece[:size], piece[size:]
        return size
