"""How far a file may expand. A few megabytes can hold gigabytes, and nibabel believes any size."""

import zlib
from base64 import b64decode
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from math import prod
from pathlib import Path
from xml.parsers.expat import ParserCreate

from fairproj._extras import import_optional
from fairproj.io._files import FixableError

# Measurements shrink by a small factor. Masks shrink by far more, but are small.
_RATIO, _ALWAYS_BYTES = 100, 256 * 2**20
_CHUNK_BYTES, _PACKED_CHUNK_BYTES = 2**20, 2**10  # zlib expands about a thousand times at most
_MOST_AXES = 6  # in the standard


def allowed_bytes(path: Path) -> int:
    return max(_RATIO * path.stat().st_size, _ALWAYS_BYTES)


def check_expansion(path: Path, n_bytes: int) -> None:
    if n_bytes > (allowed := allowed_bytes(path)):
        raise FixableError(
            f"It would expand to over {allowed // 2**20:,} MiB, more than {_RATIO} times its size, "
            "which suggests damage and could fill the memory. If it is not damaged, save it "
            "uncompressed, as .mgh or as .gii with the encoding Base64Binary."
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


def check_sizes(path: Path, chunks: Iterable[bytes]) -> None:
    """Refuse a file whose arrays are too large, or are not as many or as large as it declares."""
    tally, parser = _Tally(path), ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tally.start, tally.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = tally.text, _refuse_entity
    for chunk in chunks:
        parser.Parse(chunk)
    parser.Parse(b"", True)


def _refuse_entity(*_: object) -> None:
    raise ValueError(
        "It defines XML entities, which GIFTI does not use and which can expand without limit."
    )


class _Tally:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.encodings = import_optional("nibabel.gifti.util", "Reading GIFTI files")
        self.types = import_optional("nibabel.nifti1", "Reading GIFTI files").data_type_codes
        self.n_declared: str | None = None
        self.n_arrays = self.n_filled = self.own_bytes = self.total_bytes = 0
        self.is_packed = self.in_data = False
        self.packed: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self.in_data:
            raise ValueError(f"Array {self.n_arrays} has the tag {name!r:.80} among its data.")
        if name == "GIFTI":
            self.n_declared = attributes.get("NumberOfDataArrays", self.n_declared)
        elif name == "DataArray":
            self._declare(attributes)
        elif name == "Data":
            self.in_data, self.n_filled = True, self.n_filled + 1

    def text(self, text: str) -> None:
        if self.in_data and self.is_packed:
            self.packed.append(text)

    def end(self, name: str) -> None:
        if name in {"Data", "DataArray"} and self.n_filled != self.n_arrays:
            raise ValueError(f"Array {self.n_arrays} has no data, or has it twice.")
        if name == "Data":
            if expands_beyond(b64decode("".join(self.packed)), self.own_bytes):
                raise ValueError(
                    f"Array {self.n_arrays} holds more than it declares in its dimensions."
                )
            self.in_data, self.packed = False, []
        if name == "GIFTI" and int(self.n_declared or self.n_arrays) != self.n_arrays:
            raise ValueError(
                f"It declares {self.n_declared:.80} arrays, but {self.n_arrays} follow."
            )

    def _declare(self, attributes: dict[str, str]) -> None:
        self.n_arrays += 1
        encoding = self.encodings.gifti_encoding_codes.label[attributes.get("Encoding", "B64GZ")]
        if encoding == "External":
            raise FixableError(
                "It keeps its data in another file, which is not supported. Save it with the "
                "encoding GZipBase64Binary, which keeps the data in the GIFTI file."
            )
        if not 0 <= (n_axes := int(attributes["Dimensionality"])) <= _MOST_AXES:
            raise ValueError(
                f"Array {self.n_arrays} declares {n_axes} dimensions, but GIFTI allows up to "
                f"{_MOST_AXES}."
            )
        shape = [int(attributes[f"Dim{axis}"]) for axis in range(n_axes)]
        if min(shape, default=0) < 0:
            raise ValueError(
                f"Array {self.n_arrays} declares the shape {tuple(shape)}, with a negative size."
            )
        self.is_packed = encoding == "B64GZ"
        self.own_bytes = prod(shape) * self.types.dtype[attributes["DataType"]].itemsize
        self.total_bytes += self.own_bytes
        check_expansion(self.path, self.total_bytes)
