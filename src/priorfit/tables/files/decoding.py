"""A text file, compressed or not, as blocks of UTF-8 whose lines end in a line feed."""

import codecs
import lzma
import math
import os
import re
import zlib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np

from priorfit._base.errors import InputError
from priorfit.tables.files.options import setting
from priorfit.tables.files.part import Part

COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\xfd7zXZ": "lzma"}
# From the strictest to the laxest, since almost any bytes are valid Windows-1252.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
FIRST_BLOCK_BYTES = 2**20  # small, because it is read several times to learn about the columns


class Unreadable(Exception):
    """A fault that lies so many lines past the text already handed out."""

    def __init__(self, problem: str, lines: int = 0) -> None:
        self.problem, self.lines = problem, lines


def read_text(path: Path, part: Part, size: int) -> Iterator[tuple[bytes, float]]:
    """Blocks of about ``size`` bytes, each with the share of the file that it took up."""
    decoder = _decoder(part.options.encoding) if part.options.encoding else None
    held, done = b"", 0
    with path.open("rb") as stored:
        total = os.fstat(stored.fileno()).st_size
        file = _decompressed(stored)
        block = _read(file, min(size, FIRST_BLOCK_BYTES))
        while block:
            # ASCII reads the same in each encoding, so the first other block decides.
            if decoder is None and not block.isascii():
                decoder = _decoder(_detect_encoding(block, part))
            if decoder:
                block = _as_utf8(block, decoder)
            block = held + (block if done else block.removeprefix(codecs.BOM_UTF8))
            held = b"\r" if block.endswith(b"\r") else b""  # its line feed may come next
            yield _mend_line_ends(block.removesuffix(held)), (stored.tell() - done) / total
            done = stored.tell()
            block = _read(file, _to_line_end(file, size) if file is stored else size)
    if decoder and decoder.getstate()[0]:
        raise Unreadable("the file is cut short in the middle of a letter.")


def _decompressed(stored: BinaryIO) -> BinaryIO:
    start = stored.read(8)
    stored.seek(0)
    for magic, module in COMPRESSIONS.items():
        if re.match(magic, start):
            return import_module(module).open(stored)
    return stored


def _to_line_end(file: BinaryIO, size: int) -> int:
    """A block that ends with a line need not be copied to join the next."""
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(size))
    file.seek(start)
    return size


def _read(file: BinaryIO, size: int) -> bytes:
    try:
        block = file.read(size)
        # Stop between letters, or the block would be valid in no encoding but the laxest.
        for _ in range(1024):
            if block[-1:].isascii():
                break
            block += file.read(2)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise Unreadable(f"the file is damaged here or soon after: {error}.") from None
    return block


def _detect_encoding(block: bytes, part: Part) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(block, cp_isolation=ENCODINGS, threshold=math.inf)
    encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default=None)
    other = setting("encoding", "cp1250")
    if encoding is None:
        raise InputError(
            f"{part.name} is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or a workbook. "
            f"If it is text, name its encoding, as in {other}."
        )
    if encoding == "cp1252":
        part.note(f"Read the text as Windows-1252. If letters look wrong, try one like {other}.")
    return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)()


def _as_utf8(block: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
    try:
        return decoder.decode(block).encode()
    except UnicodeError as error:
        raise Unreadable(
            f"the text is not valid {getattr(error, 'encoding', 'in that encoding')}. "
            f"Name its encoding, as in {setting('encoding', 'cp1252')}.",
            block.count(b"\n", 0, getattr(error, "start", 0)),
        ) from None


def _mend_line_ends(block: bytes) -> bytes:
    """The parsers take Windows line ends as they are, but not a lone carriage return."""
    if b"\r" not in block:
        return block
    letters = np.frombuffer(block, np.uint8)
    after_returns = letters.take(np.flatnonzero(letters == ord("\r")) + 1, mode="clip")
    return block if (after_returns == ord("\n")).all() else re.sub(rb"\r+\n|\r", b"\n", block)
