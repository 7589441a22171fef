"""The bytes of a saved file: a line that names it, a line of JSON, arrays, and a checksum.

Nothing is compressed in a way that could grow without bound, so a file's size limits the memory
that loading it takes. docs/saved-models.md specifies the format.
"""

import hashlib
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from priorfit._base.errors import InputError
from priorfit._base.files import write_atomically

VERSION = 1
_FIRST_LINE = re.compile(rb"priorfit model, format ([0-9]{1,9})\r?\n")
_CHECKSUM_BYTES = 32
_TYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}


class ArrayStore:
    """The arrays' bytes. Each is a bit for each entry, set unless it is zero, then the others.

    Triangular factors are half zeros, so this halves a file as compression would.
    """

    def __init__(self, data: bytes | memoryview = b"") -> None:
        self.pieces: list[bytes] = []
        self._data, self._read = data, 0

    def put(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in _TYPES:
            raise InputError(f"An array of {array.dtype} cannot be saved. Give numbers instead.")
        # The order in memory decides how products round, and so whether predictions are identical.
        by_column = array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1])
        flat = np.ravel(array.T if by_column else array).astype(_TYPES[array.dtype.kind])
        self.pieces += [np.packbits(flat != 0).tobytes(), flat[flat != 0].tobytes()]
        return {"array": flat.dtype.str, "shape": array.shape, "by_column": by_column}

    def take(self, *, array: str, shape: list[int], by_column: bool) -> np.ndarray:
        """The next array, from the description that ``put`` gave."""
        if array not in _TYPES.values():
            raise ValueError(f"it has an array of type {array!r}")
        size = math.prod(map(self.check_length, shape))
        present = np.unpackbits(self._next("u1", -(-self.check_length(size) // 8)), count=size)
        flat = np.zeros(size, np.dtype(array).newbyteorder("="))
        flat[present.view(bool)] = self._next(array, int(np.count_nonzero(present)))
        return flat.reshape(shape, order="F" if by_column else "C")

    def check_length(self, length: object) -> int:
        if not (isinstance(length, int) and 0 <= length <= 8 * len(self._data)):
            raise ValueError("it claims an array larger than itself")
        return length

    def _next(self, dtype: str, count: int) -> np.ndarray:
        values = np.frombuffer(self._data, dtype, count, self._read)
        self._read += values.nbytes
        return values


def write_container(path: str | os.PathLike[str], tree: Any, arrays: ArrayStore) -> None:
    text = json.dumps(tree, separators=(",", ":"), allow_nan=False)
    checksum = hashlib.sha256()
    with write_atomically(path) as file:
        for piece in (f"priorfit model, format {VERSION}\n{text}\n".encode(), *arrays.pieces):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def read_container(path: str | os.PathLike[str]) -> tuple[bytes, ArrayStore]:
    """The JSON and the arrays of a file that is ours, of a known version, and whole."""
    try:
        with Path(path).open("rb") as file:
            first_line = file.readline(40)
            _check_version(first_line, path)
            rest = file.read()
    except (FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a saved model.") from None
    body = memoryview(rest)[:-_CHECKSUM_BYTES]
    checksum = hashlib.sha256(first_line)
    checksum.update(body)
    if checksum.digest() != rest[-_CHECKSUM_BYTES:]:
        raise InputError(
            f"{path} is damaged: it was cut short or changed after it was saved. Copy it again, "
            "or fit the model afresh."
        )
    end_of_json = rest.find(b"\n")
    return rest[:end_of_json], ArrayStore(body[end_of_json + 1 :])


def _check_version(first_line: bytes, path: str | os.PathLike[str]) -> None:
    if not (found := _FIRST_LINE.fullmatch(first_line)):
        is_stub = b"priorfit model, format 1".startswith(first_line)
        raise InputError(
            f"{path} is {'empty or cut short, and so ' * is_stub}not a model saved by priorfit. "
            "Fit.save and 'priorfit fit --save' write one."
        )
    if int(found[1]) > VERSION:
        raise InputError(
            f"{path} has format {int(found[1])}, from a newer priorfit; this one reads up to "
            f"format {VERSION}. Upgrade priorfit."
        )
