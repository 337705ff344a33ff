"""A zip whose members are packed and unpacked side by side, by ISA-L.

`zipfile` keeps the directory. Its own zlib would take four times as long, on one thread.
"""

import struct
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from isal import isal_zlib

from kigi.kernels.threads import run, thread_count
from kigi.model.checks import require

_BARE = -15  # Deflate with no header of its own.
_BYTES_WORTH_A_THREAD = 1 << 19
_SMALLEST_PACKED = 512
_LOCAL_HEADER = struct.Struct("<26x2H")  # It ends with the lengths of a name and an extra field.


def write_zip(file: BinaryIO, members: Mapping[str, Sequence[Any]]) -> None:
    """Each member is given as pieces: bytes or contiguous arrays."""
    size = sum(memoryview(piece).nbytes for pieces in members.values() for piece in pieces)
    packed = run(lambda name: _packed(name, members[name]), list(members), _threads_for(size))
    with zipfile.ZipFile(file, "w") as archive:
        assert archive.fp is not None
        for info, pieces in packed:
            info.header_offset = archive.start_dir
            archive.start_dir += sum(map(archive.fp.write, [info.FileHeader(), *pieces]))
            archive.filelist.append(info)


def read_members(file: BinaryIO, listed: Sequence[zipfile.ZipInfo]) -> dict[str, bytes]:
    """No member unpacks past the size that the directory states."""
    require(sum(info.compress_size for info in listed) <= file.seek(0, 2), "the file is cut short")
    packed = []
    for info in listed:
        file.seek(info.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        packed.append((info, file.read(info.compress_size)))
    threads = _threads_for(sum(info.file_size for info in listed))
    return dict(run(lambda member: _unpacked(*member), packed, threads))


def _threads_for(size: int) -> int:
    return thread_count(None) if size > _BYTES_WORTH_A_THREAD else 1


def _packed(name: str, pieces: Sequence[Any]) -> tuple[zipfile.ZipInfo, Sequence[Any]]:
    info = zipfile.ZipInfo(name)
    info.CRC, info.external_attr = 0, 0o600 << 16
    for piece in pieces:
        info.CRC = isal_zlib.crc32(piece, info.CRC)
        info.file_size += memoryview(piece).nbytes
    info.compress_size = info.file_size
    if info.file_size >= _SMALLEST_PACKED:
        packer = isal_zlib.compressobj(1, wbits=_BARE)
        pieces = [*map(packer.compress, pieces), packer.flush()]
        info.compress_type, info.compress_size = zipfile.ZIP_DEFLATED, sum(map(len, pieces))
    return info, pieces


def _unpacked(info: zipfile.ZipInfo, content: bytes) -> tuple[str, bytes]:
    if info.compress_type != zipfile.ZIP_STORED:
        require(info.compress_type == zipfile.ZIP_DEFLATED, "unknown compression")
        content = isal_zlib.decompressobj(_BARE).decompress(content, info.file_size + 1)
    is_whole = len(content) == info.file_size and isal_zlib.crc32(content) == info.CRC
    require(is_whole, f"{info.filename!r:.40} does not match its checksum")
    return info.filename, content
