"""Cutting delimited text into records and cells. A record is a line, unless quotes hold a break."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from priorfit.tables.files.decoding import Unreadable
from priorfit.tables.files.layout import Row

SEPARATORS = ",;\t|"
DIALECT_LINES = 60
OPEN_QUOTE = 'a quotation mark (") opens a cell and is not closed.'


def detect_separator(head: bytes) -> str:
    """CleverCSV's choice among the separators that occur in most lines."""
    text = re.sub(r'"[^"]*"|\0', "q", head.decode(errors="ignore"))
    lines = [line.strip()[:2000] for line in text.split("\n") if line.strip()][:DIALECT_LINES]

    def is_usual(mark: str) -> bool:
        return 2 * sum(mark in line for line in lines) >= len(lines)

    usual = [mark for mark in SEPARATORS if is_usual(mark)]
    if is_usual("  " if usual else " ") and not _is_one_column(lines):
        usual.append(" ")
    if len(usual) < 2:  # nothing to choose, and the import takes as long as a small fit
        return usual[0] if usual else ","
    from clevercsv import Detector

    dialect = Detector().detect(re.sub(" +", " ", "\n".join(lines)), delimiters=usual)
    return dialect.delimiter if dialect and dialect.delimiter else usual[0]


def _is_one_column(lines: list[str]) -> bool:
    """Whether a first line of one word is the header, and no title above names and numbers."""
    if len(lines) < 2 or " " in lines[0] or lines[0].startswith("#"):
        return False
    return bool(re.match(r"[-+]?\d", lines[1])) or not re.search(r"(^| )[-+]?[.\d]", lines[-1])


def whole_records(text: bytes, separator: str) -> int:
    """The length of the longest start of ``text`` that ends with a record."""
    end = text.rfind(b"\n") + 1
    if b'"' not in text or not np.count_nonzero(np.frombuffer(text, np.uint8, end) == 34) % 2:
        return end
    # Either a quoted cell spans that line end, or a quote is just a letter, as in: 5" disk.
    mark = r" \t" if separator == " " else re.escape(separator)
    cell = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{mark}\n]*+'
    records = re.match(rf"(?:{cell}(?:[{mark}]{cell})*+\n)*+".encode(), text)
    return records.end() if records else 0


def is_rectangular(block: bytes, separator: str, width: int) -> bool:
    """Whether each record has ``width`` cells. polars pads short ones, and overlooks long ones."""
    letters = np.frombuffer(block, np.uint8)
    quoted = b'"' in block
    stops = np.flatnonzero((letters == 10) | (letters == 34) if quoted else letters == 10)
    # Summing in bytes is several times faster, and counts modulo 256 tell as much.
    is_mark = (letters == ord(separator)).view(np.uint8)
    marks = np.add.reduceat(is_mark, np.r_[0, stops[:-1] + 1], dtype=np.uint8)
    if quoted:
        is_quote = letters[stops] == 34
        inside = np.logical_xor.accumulate(is_quote) ^ is_quote
        if inside[-1]:
            return False
        totals = np.cumsum(marks * ~inside, dtype=np.uint8)[~inside & ~is_quote]
        marks = np.diff(totals, prepend=np.uint8(0))
    return bool((marks == (width - 1) % 256).all())


def split_rows(block: bytes, separator: str) -> Iterator[Row]:
    """The slow way through a block, which takes stray quotes, spaces and uneven rows."""
    lines = [line + "\n" for line in block.decode().split("\n")[:-1]]
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    # The added line shows a quote that is still open at the end.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if start == len(lines):
                return
            if reader.line_num > start + 1 and not _closes_its_quotes(cells, lines, start):
                raise Unreadable(OPEN_QUOTE, start)
            yield Row(start, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error:
        problem = f"a cell has over {csv.field_size_limit():,} characters, or {OPEN_QUOTE}"
        raise Unreadable(problem, start) from None


def _closes_its_quotes(cells: list[str], lines: list[str], start: int) -> bool:
    """Whether each cell of many lines ends at its closing quote, rather than swallowing rows."""
    breaks = sum(cell.count("\n") for cell in cells)
    record = "".join(lines[start : start + breaks + 1])
    return all('"' + cell.replace('"', '""') + '"' in record for cell in cells if "\n" in cell)
