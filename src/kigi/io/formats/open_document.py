"""An ods workbook, made fit for fastexcel."""

import io
import re
import zipfile
from typing import IO

from kigi.io.request import Request
from kigi.table.limits import MAX_WORKBOOK_BYTES

_PARTS = ("mimetype", "META-INF/manifest.xml", "content.xml")
_TIME = re.compile(
    rb'office:time-value="(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(\.\d+)?S)?"'
)


def is_open_document(file: IO[bytes]) -> bool:
    with zipfile.ZipFile(file) as archive:
        return set(_PARTS) <= set(archive.namelist())


def with_times_as_text(file: IO[bytes], request: Request) -> bytes:
    """fastexcel reads a time of day as a blank among text, and 24 hours or more as one always."""
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as rewritten:
        if sum(archive.getinfo(name).file_size for name in _PARTS) > MAX_WORKBOOK_BYTES:
            raise request.error("large_workbook", limit=MAX_WORKBOOK_BYTES >> 30)
        for name in _PARTS:
            rewritten.writestr(name, _TIME.sub(_clock, archive.read(name)))
    return copy.getvalue()


def _clock(time: re.Match[bytes]) -> bytes:
    days, hours, minutes, seconds = (int(part or 0) for part in time.group(2, 3, 4, 5))
    clock = b"%02d:%02d:%02d" % (24 * days + hours, minutes, seconds)
    return b'office:string-value="%b%b%b"' % (time[1], clock, time[6] or b"")
