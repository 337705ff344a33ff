"""What is inside a compressed file."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from kigi.io.formats.columnar import damaged
from kigi.io.request import Request
from kigi.table.limits import MAX_UNPACKED_BYTES

ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"  # Any workbook with a password begins so too.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


@contextmanager
def unpacked(file: IO[bytes], request: Request) -> Iterator[IO[bytes]]:
    """The file itself, or a copy of what gzip, bzip2, xz or a zip of one file holds."""
    with _reading(request):
        stream = _opened(file)
    if stream is None:
        yield file
        return
    with stream, tempfile.TemporaryFile() as copy:
        while True:
            with _reading(request):
                part = stream.read(1 << 20)
            if not part:
                break
            if copy.tell() + len(part) > MAX_UNPACKED_BYTES:
                raise request.error("large_archive", limit=MAX_UNPACKED_BYTES >> 30)
            copy.write(part)
        copy.flush()
        yield copy


def _opened(file: IO[bytes]) -> Any:
    file.seek(0)
    start = file.read(10)
    file.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(file)
    if start.startswith(b"BZh") and start.endswith(b"1AY&SY"):
        return bz2.open(file)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.open(file)
    if start.startswith(ZIP):
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        return archive.open(names[0]) if len(names) == 1 else None
    return None


@contextmanager
def _reading(request: Request) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # A password, or a method of packing that Python lacks.
        raise request.error("other_format") from error
    except _DAMAGE as error:
        raise damaged(request.path, error) from error
