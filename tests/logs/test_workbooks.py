"""A workbook's data are the stored values of its visible sheets. A failing disk is no fault of a file's."""

import errno
import os
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from revealed import read_shopping_log
from revealed.logs import database, workbooks
from revealed.logs.writing import write_table
from tests.logs.samples import CLEAN, lines

DATA = [["person", "page", "note"], ["a", "home"], ["a", "cart"]]


@pytest.fixture
def workbook(tmp_path):
    def write(edit=lambda xml: xml, **sheets):
        """A sheet whose title is a state, such as ``hidden``, has that state."""
        book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = title if title.lower().endswith("hidden") else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "plain.xlsx")
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(path, "w", 8) as edited:
            for part in plain.namelist():
                edited.writestr(part, edit(plain.read(part).decode()))
        return path

    return write


def stored(value, kind="str"):
    return lambda xml: re.sub(r"><f>(.*?)</f><v ?(/>|></v>)", rf' t="{kind}"><f>\1</f>{value}', xml)


def test_hidden_sheets_are_not_data(workbook):
    old = [DATA[0], ["b", "=A1"]]
    log = read_shopping_log(workbook(hidden=old, data=DATA, veryHidden=old))
    assert lines(log) == ["a,0,0,home", "a,0,1,cart"]
    assert "Hidden sheets were passed over: 'hidden', 'veryHidden'." in log.source["notes"]
    with pytest.raises(ValueError, match=r"Hidden sheets are not read: 'hidden'"):
        read_shopping_log(workbook(hidden=DATA))


@pytest.mark.parametrize(
    "edit", [str, stored(""), stored("<v>0</v>", "n")], ids=["openpyxl", "R", "XlsxWriter"]
)
def test_a_formula_with_no_value_is_refused_by_its_cell(workbook, edit):
    with pytest.raises(ValueError, match=r"sheet 'data', cell B4: the formula has no stored value"):
        read_shopping_log(workbook(edit, data=[*DATA, ["a", "=B2"]]))
    with pytest.raises(ValueError, match=r"sheet 'more'(, cell A1| has no header)"):
        read_shopping_log(workbook(edit, data=DATA, more=[["=data!A1", "=data!B1"]]))
    assert (
        len(
            read_shopping_log(
                workbook(edit, data=DATA, summary=[["what", "count"], ["views", "=COUNT(data!B:B)"]])
            )
        )
        == 2
    )


def test_a_formula_s_stored_value_is_read_even_if_empty(workbook):
    assert lines(read_shopping_log(workbook(stored("<v>x</v>"), data=[*DATA, ["a", "=B2"]])))[2] == "a,0,2,x"
    assert len(read_shopping_log(workbook(stored("<v></v>"), data=[*DATA, ["a", "x", '=""']]))) == 3


def test_a_formula_is_found_across_the_blocks_in_which_a_sheet_is_searched(workbook, monkeypatch):
    path = workbook(data=[*DATA, ["a", "=B2"]])
    for size in (1, 2, 3, 2**20):
        monkeypatch.setattr(workbooks, "BLOCK", size)
        with pytest.raises(ValueError, match="cell B4"):
            read_shopping_log(path)


@pytest.mark.parametrize(
    ("limit", "value", "old", "new"),
    [
        ("MAX_MEGABYTES", 1, "<sheetData>", "<sheetData>" + " " * 10**6),
        ("MAX_ROWS", 1000, '<row r="3"', '<row r="2000000000"'),
        ("MAX_CELLS", 16_000, 'r="B3"', 'r="XFD3"'),
    ],
    ids=["bytes", "rows", "cells"],
)
def test_a_small_file_that_stands_for_very_much_is_refused(workbook, monkeypatch, limit, value, old, new):
    monkeypatch.setattr(workbooks, limit, value)
    assert len(read_shopping_log(workbook(data=DATA))) == 2
    with pytest.raises(ValueError, match=r"too large a workbook.*limit.*CSV"):
        read_shopping_log(workbook(lambda xml: xml.replace(old, new), data=DATA))


def test_a_stray_cell_far_to_the_right_is_refused(workbook):
    with pytest.raises(ValueError, match="16,384 columns, and the limit is 3,000"):
        read_shopping_log(workbook(lambda xml: xml.replace('r="B3"', 'r="XFD3"'), data=DATA))


def test_a_damaged_workbook_is_called_one(workbook):
    with pytest.raises(ValueError, match="not a workbook that can be read"):
        read_shopping_log(workbook(lambda xml: xml.replace('<row r="3"', '<row r="x"'), data=DATA))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_called_one(workbook, save, monkeypatch):
    with pytest.raises(OSError, match=rf"{os.strerror(errno.ENOSPC)}: '/dev/full'$"):
        write_table(pd.DataFrame({"a": [1]}), "/dev/full")
    monkeypatch.setattr(database.Database, "scratch", lambda db: Path("/dev/full"))
    for path, encoding in ((workbook(data=DATA), "utf-8"), (save(CLEAN.encode("cp1252")), "cp1252")):
        with pytest.raises(OSError, match=r"temporary folder.*TMPDIR") as caught:
            read_shopping_log(path, encoding=encoding)
        assert caught.value.errno == errno.ENOSPC


def test_a_database_that_runs_out_of_room_does_not_blame_the_file(save, monkeypatch):
    monkeypatch.setattr(database, "MEMORY_LIMIT", "1MB")
    with pytest.raises(MemoryError):
        read_shopping_log(save(CLEAN + "".join(f"p{n},0,0,home\n" for n in range(100_000))))
    monkeypatch.setattr(database, "MEMORY_LIMIT", "10MB")
    with pytest.raises(OSError, match="TMPDIR"), database.database() as db:
        db.run("SET max_temp_directory_size = '1KB'; CREATE TABLE t AS FROM range(9000000)")
