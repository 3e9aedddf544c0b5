"""How far compressed data may expand. A few megabytes can hold gigabytes of zeros."""

import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

from fairproj.io._files import FixableError

# Measurements shrink by a small factor. Masks shrink by far more, but are small.
_RATIO, _ALWAYS_BYTES = 100, 256 * 2**20
_CHUNK_BYTES, _PACKED_CHUNK_BYTES = 2**20, 2**10  # zlib expands about a thousand times at most


def allowed_bytes(path: Path) -> int:
    return max(_RATIO * path.stat().st_size, _ALWAYS_BYTES)


def check_expansion(path: Path, n_bytes: int) -> None:
    if n_bytes > (allowed := allowed_bytes(path)):
        raise FixableError(
            f"It would expand to over {allowed // 2**20:,} MiB, more than {_RATIO} times its size. "
            "If it is not damaged, save it uncompressed: as .mgh, or as .gii in Base64Binary."
        )


def chunks(path: Path, file: BufferedIOBase) -> Iterator[bytes]:
    """Yield the rest of a file that may be compressed, until it has expanded too far."""
    while chunk := file.read(_CHUNK_BYTES):
        check_expansion(path, file.tell())
        yield chunk


def expands_beyond(packed: bytes, n_bytes: int) -> bool:
    """Whether zlib data holds more than so many bytes, of which none is kept."""
    stream = zlib.decompressobj()
    for start in range(0, len(packed), _PACKED_CHUNK_BYTES):
        n_bytes -= len(stream.decompress(packed[start : start + _PACKED_CHUNK_BYTES]))
        if n_bytes < 0 or stream.eof:
            break
    return n_bytes < 0
