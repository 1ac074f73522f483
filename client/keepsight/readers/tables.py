"""Tables as an editor, a shell or a spreadsheet saves them. What a file leaves open is refused, never guessed."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from keepsight_proto.errors import KeepsightError

# The comma comes late, because beside any of the others it is a decimal mark.
_DELIMITERS = ";\t|,"
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d?[.,]\d{3}")


def read_lines(path: Path, code: str) -> list[str]:
    """UTF-8, or UTF-16 where a byte-order mark says so. A fault has `code`.

    Any other byte becomes U+FFFD, so that a note in a spreadsheet's local code page spoils only its own cell.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise KeepsightError(code, f"Cannot read {path}: {error.strerror}.") from error
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Files that were joined have a mark in the middle too.
    text = data.decode("utf-16" if wide else "utf-8", "replace").replace("\ufeff", "")
    if "\0" in text:
        raise KeepsightError(code, f"{path} is not text. Save it as CSV UTF-8.")
    return re.split(r"\r*\n|\r", text)


def split_rows(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, cut at the first line's delimiter, or at spaces if it has none."""
    bare = re.sub(r'"[^"]*"', '""', lines[0]).strip(f"{_DELIMITERS} ") or lines[0]
    delimiter = next((mark for mark in _DELIMITERS if mark in bare), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [" ".join(cell.split()) for cell in cells]
    except csv.Error as error:
        raise ValueError(f"{error}. Is a quotation mark left open?") from None


class Numbers:
    """Reads the numbers of one table. Whether `1,200` has decimals or thousands, its other `cells` must show."""

    def __init__(self, cells: Iterable[str] = ()) -> None:
        self._decimal_marks = {_last_mark(cell) for cell in cells if not _DECIMAL_OR_THOUSANDS.fullmatch(cell)} - {""}

    def read(self, cell: str) -> float:
        decimal = _last_mark(cell) or "."
        if _DECIMAL_OR_THOUSANDS.fullmatch(cell):
            if len(self._decimal_marks) == 1:
                (decimal,) = self._decimal_marks
            elif decimal == ",":
                raise ValueError(f"{cell!r} may have a decimal comma or a thousands comma. Use a point, or no comma.")
        grouping = r"[ \u2019'.]" if decimal == "," else r"[ \u2019',]"
        try:
            return float(
                re.sub(rf"(?<=\d){grouping}(?=\d{{3}}(?!\d))", "", cell).replace(decimal, ".").replace("−", "-")
            )
        except ValueError:
            raise ValueError(f"a box is four numbers or four empty cells, not {cell!r}.") from None


def _last_mark(cell: str) -> str:
    return cell[at] if (at := max(cell.rfind("."), cell.rfind(","))) >= 0 else ""
