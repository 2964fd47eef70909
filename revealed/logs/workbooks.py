"""A workbook's visible sheets, saved as CSV so that titles and headers are found as in any other file."""

import csv
import re
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile, ZipFile

from revealed.core.checks import raise_if_of_the_disk
from revealed.logs.columns import Schema
from revealed.logs.database import Database
from revealed.logs.delimited import delimited_sheet
from revealed.logs.sheets import Sheet
from revealed.logs.text import Text

MAX_MEGABYTES = 300
"""Unpacked. That is about a million rows of six columns."""
MAX_ROWS, MAX_CELLS = 2**20, 20_000_000
"""Of a sheet, as in Excel, and of a workbook. Both count the empty ones, which take no room in the file."""
BLOCK = 2**20
"""The bytes of a sheet that are searched for formulas at a time."""


def workbook_sheets(db: Database, name: str, path: Path, schema: Schema) -> list[Sheet]:
    """Present each visible sheet of the workbook at ``path``."""
    try:
        # openpyxl warns of the styles that it drops.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            pages = dict(_saved_pages(db, file))
    except OverflowError as limit:
        raise ValueError(
            f"{name} is too large a workbook: {limit}. Delete what is not data, or save it as CSV, which has no limit."
        ) from None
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

    hidden = ", ".join([repr(title) for title in pages if not pages[title]][:10])
    sheets = []
    for title, saved in pages.items():
        if saved:
            copy, cell = saved
            sheet = delimited_sheet(
                db, Text(db, f"{name}, sheet {title!r}" if len(pages) > 1 else name, copy), schema
            )
            sheet.title, sheet.as_written = title, False
            if hidden:
                sheet.notes += (f"Hidden sheets were passed over: {hidden}.",)
            if cell:
                sheet.fault = (
                    f"{sheet.name}, cell {cell}: the formula has no stored value. Open the workbook in a spreadsheet "
                    "program, recalculate it and save it."
                )
            sheets.append(sheet)
    if hidden and not any(sheet.fault or schema.roles(sheet.header) for sheet in sheets):
        raise ValueError(
            f"{name} has no visible sheet with the columns {', '.join(schema.required)}. Hidden "
            f"sheets are not read: {hidden}. Unhide the one that has the data, or name the columns."
        )
    return sheets


def _saved_pages(db: Database, file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Yield each sheet's title; and unless it is hidden, its copy and its first cell that was never computed.

    The copy has one line for each row, so that errors give the sheet's own row numbers.
    """
    import openpyxl

    archive, cells = ZipFile(file), 0
    if (size := sum(part.file_size for part in archive.infolist()) / 1e6) > MAX_MEGABYTES:
        raise OverflowError(f"it unpacks to {size:,.0f} MB, and the limit is {MAX_MEGABYTES}")
    for page in openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets:
        if page.sheet_state != "visible":
            yield page.title, None
            continue
        page.reset_dimensions()
        with (path := db.scratch()).open("w", encoding="utf-8", newline="") as copy:
            writer, width = csv.writer(copy, lineterminator="\n"), 0
            for number, values in enumerate(page.values):
                row = [" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in values]
                while row and row[-1] is None:
                    row.pop()
                width = max(width, len(row))
                row += [None] * (width - len(row)) if row else []
                if number >= MAX_ROWS or (cells := cells + max(len(values), len(row))) > MAX_CELLS:
                    raise OverflowError(
                        f"the limits are {MAX_ROWS:,} rows a sheet and {MAX_CELLS:,} cells, empty or not"
                    )
                writer.writerow(row)
        yield page.title, (path, _uncomputed(archive, page._worksheet_path))


def _uncomputed(archive: ZipFile, part: str) -> str | None:
    """The first formula of a sheet that has no stored value. openpyxl gives it as an empty cell.

    Programs that compute nothing store no value, or store 0 for every formula and ask for a calculation.
    """
    first, computed = None, False
    with archive.open(part) as xml:
        block = b""
        # Most sheets have no formula, and need not be parsed twice.
        while not re.search(rb"<(\w+:)?f[\s/>]", block):
            if not (more := xml.read(BLOCK)):
                return None
            block = block[-16:] + more
        xml.seek(0)
        for _, row in iterparse(xml):
            if row.tag.endswith("}row"):
                for cell in row.iterfind("*[{*}f]"):
                    value, place = cell.findtext("{*}v"), cell.get("r", "with a formula")
                    if value is None or not (value or cell.get("t") == "str"):
                        return str(place)
                    first, computed = first or place, computed or value != "0"
                row.clear()
    books = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return first if not computed and b'fullCalcOnLoad="1"' in b"".join(books) else None
