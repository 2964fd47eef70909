"""A workbook's visible sheets as CSV, so that titles and headers are found as in any other file."""

import csv
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile, ZipFile

from revealed.core.checks import raise_if_of_the_disk

MAX_MEGABYTES = 300
"""Unpacked. That is about a million rows of six columns."""
MAX_ROWS, MAX_CELLS = 2**20, 20_000_000
"""Of a sheet, as in Excel, and of a workbook. Both count the empty ones, which take no room in the file."""

BLOCK = 2**20
"""The bytes of a sheet that are searched for formulas at a time."""
_FORMULA = re.compile(rb"<(\w+:)?f[\s/>]")


class Worksheet(NamedTuple):
    title: str
    path: Path
    uncomputed: str | None
    """The first cell whose formula has no stored value."""


def saved_sheets(name: str, path: Path, scratch: Callable[[], Path]) -> tuple[list[Worksheet], list[str]]:
    """Save each visible sheet at ``scratch()``. Also returns the titles of the hidden ones."""
    import openpyxl

    too_large = (
        "{} is too large a workbook: {}. Delete what is not data, or save it as CSV, which has no limit."
    )
    # openpyxl warns about the styles that it drops.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        with _parsing(name):
            archive = ZipFile(file)
        if (size := sum(part.file_size for part in archive.infolist()) / 1e6) > MAX_MEGABYTES:
            problem = f"it unpacks to {size:,.0f} MB, and the limit is {MAX_MEGABYTES}"
            raise ValueError(too_large.format(name, problem))
        with _parsing(name):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        saved, cells = [], 0
        for page in (page for page in book.worksheets if page.sheet_state == "visible"):
            with _parsing(name):
                saved.append(Worksheet(page.title, scratch(), _uncomputed(archive, page._worksheet_path)))
            with saved[-1].path.open("w", encoding="utf-8", newline="") as copy:
                writer = csv.writer(copy, lineterminator="\n")
                for number, (row, width) in enumerate(_rows(name, page)):
                    if number >= MAX_ROWS or (cells := cells + width) > MAX_CELLS:
                        problem = (
                            f"the limits are {MAX_ROWS:,} rows a sheet and {MAX_CELLS:,} cells, empty or not"
                        )
                        raise ValueError(too_large.format(name, problem))
                    writer.writerow(row)
    return saved, [page.title for page in book.worksheets if page.sheet_state != "visible"]


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    """Blame the workbook for what its parsers raise, but not for a failure of the disk."""
    try:
        yield
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
        OSError,
    ) as error:
        raise_if_of_the_disk(error)
        raise ValueError(f"{name} is not a workbook that can be read. Save it as .xlsx or CSV.") from None


def _rows(name: str, page: Any) -> Iterator[tuple[list[object], int]]:
    """The cells of one line for each row, so that errors give a sheet's own row numbers; and how many it took."""
    width = 0
    page.reset_dimensions()
    with _parsing(name):
        for row in page.values:
            cells = [" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row]
            while cells and cells[-1] is None:
                cells.pop()
            width = max(width, len(cells))
            yield cells and cells + [None] * (width - len(cells)), max(len(row), width if cells else 0)


def _uncomputed(archive: ZipFile, part: str) -> str | None:
    """The first formula of a sheet that has no stored value. openpyxl gives it as an empty cell.

    Programs that compute nothing store no value, or store 0 for every formula and ask for a calculation.
    """
    with archive.open(part) as xml:
        block = b""
        while not _FORMULA.search(block):  # most sheets have none, and need not be parsed twice
            if not (more := xml.read(BLOCK)):
                return None
            block = block[-16:] + more
        xml.seek(0)
        first, computed = None, False
        for _, row in iterparse(xml):
            if row.tag.endswith("}row"):
                for cell in (cell for cell in row if cell.find("{*}f") is not None):
                    value, place = cell.findtext("{*}v"), cell.get("r", "with a formula")
                    if value is None or not (value or cell.get("t") == "str"):
                        return place
                    first, computed = first or place, computed or value != "0"
                row.clear()
    asks = "xl/workbook.xml" in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(
        "xl/workbook.xml"
    )
    return first if asks and not computed else None
