"""Text with separators between its cells, as a sheet. DuckDB parses it, once we know its header and quoting."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice

import duckdb
import numpy as np
from numpy.typing import NDArray

from revealed.logs.columns import Wanted
from revealed.logs.database import Database, listed, literal
from revealed.logs.missing import MISSING
from revealed.logs.sheets import Sheet
from revealed.logs.text import Text

MAX_TITLE_ROWS, MAX_COLUMNS = 100, 3000
_SEPARATORS = ",;\t| "
_QUOTED_NOTHING = re.compile(f'"(?:{"|".join(map(re.escape, MISSING))})"')
_SAMPLE = 20
"""How many rows under the header are looked at for their width and their likeness to the rows above it."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str = '"'
    escape: str = '"'

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """The line on which each record starts, and its cells. An empty line has none."""
        csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
        records = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape if self.escape == "\\" else None,
            skipinitialspace=self.separator != " ",
        )
        line = 1
        for record in records:
            yield line, record
            line = records.line_num + 1


def delimited_sheet(db: Database, text: Text, wanted: Wanted) -> Sheet:
    """The header is the first line that names most of our columns, with the separator that makes it so."""
    with text.open() as file:
        top = [line[: 2**21] for line in islice(file, MAX_TITLE_ROWS + _SAMPLE)]
    dialect, titles = _find_header(top, wanted)
    (_, header), *below = islice(dialect.records(top[titles:]), _SAMPLE)
    header = [cell.strip() for cell in header]
    sample = [row for _, row in below if row]
    row_names = _has_row_names(top[titles], header, sample, dialect)
    while header and not header[-1]:
        header.pop()
    above = [_cells(line, dialect) for line in top[:titles]]
    _check_header(text, header, above, sample, wanted)

    used = row_names + len(header)
    cells = [f"c{number}" for number in range(max([used, *map(len, sample)]) + 1)]
    if len(cells) > MAX_COLUMNS + 1:
        raise ValueError(
            f"{text.name} has {len(cells) - 1:,} columns, and the limit is {MAX_COLUMNS:,}. Delete any stray cells "
            "on the right, and give each event one row."
        )
    skip = titles + (below[0][0] - 1 if below else len(top))

    def scan(dialect: _Dialect, nulls: str = r"nullstr=chr(13)") -> str:
        """No cell equals the default ``nulls``, so NULL marks a cell that the row lacks, and '' an empty one."""
        records = sum(1 for _ in dialect.records(top[:skip]))
        return (
            f"read_csv({text.arguments}, auto_detect=false, header=false, skip={records}, {nulls}, "
            f"delim={literal(dialect.separator)}, quote={literal(dialect.quote)}, escape={literal(dialect.escape)}, "
            f"null_padding=true, parallel={not text.quotes}, columns={dict.fromkeys(cells, 'VARCHAR')})"
        )

    if text.quotes:
        options = [dialect, replace(dialect, escape="\\")]
        dialect = _quoting(db, text, skip, used, {option: scan(option) for option in options})
    # A file that does not quote may still have cells in quotes, as from two programs.
    values = cells if dialect.quote else [f"""regexp_replace({c}, '^"([^"]*)"$', '\\1')""" for c in cells]

    def place(row: int) -> str:
        with text.open() as file:
            lines = (line for line, record in dialect.records(islice(file, skip, None)) if record)
            return f"line {skip + next(islice(lines, row, None), 0)}"

    @cache
    def any_quoted() -> bool:
        with text.open() as file:
            return any(map(_QUOTED_NOTHING.search, iter(lambda: "".join(file.readlines(2**20)), "")))

    def quoted(cell: str) -> NDArray[np.bool_] | bool:
        if cell not in values or not (text.quotes and any_quoted()):
            return cell not in values
        bare_is_null = scan(dialect, f"nullstr={listed(MISSING)}, allow_quoted_nulls=false")
        return db.arrays(f"SELECT coalesce({cell} IN {listed(MISSING)}, false) FROM {bare_is_null}")[0]

    skipped = sum(map(any, above))
    return Sheet(
        text.name,
        scan(dialect),
        list(zip(header, values[row_names:], strict=False)),
        place,
        ragged=f"{cells[used - 1]} IS NULL OR trim(concat({', '.join(cells[used:])})) != ''",
        remark=r"c1 IS NULL AND NOT regexp_matches(c0, '[,;\t|\n]')" if used > 2 else "false",
        quoted=quoted,
        as_written=text.start.startswith("person,session,step,"),
        notes=(f"Title lines above the header were passed over: {skipped}.",) if skipped else (),
    )


def _cells(line: str, dialect: _Dialect) -> list[str]:
    return [cell.strip() for cell in next(dialect.records([line]))[1]]


def _find_header(top: Sequence[str], wanted: Wanted) -> tuple[_Dialect, int]:
    """If no line names a column of ours, the first of the fullest is the one to show in the error."""
    named = {"person"} if wanted.trials else set()  # the file's name may give it
    best, found = (-1, 0), (_Dialect(","), 0)
    for number, line in enumerate(top[: MAX_TITLE_ROWS + 1]):
        for dialect in (_Dialect(separator) for separator in _SEPARATORS if separator in line + ","):
            cells = _cells(line, dialect)
            roles = wanted.found(cells)
            # Any sentence has spaces, so they separate cells only if the next line has as many.
            if dialect.separator == " ":
                following = _cells("".join(top[number + 1 : number + 2]), dialect)
                if len(roles) < 2 or len(following) - len(cells) not in (0, 1):
                    continue
            if (score := (len(roles), 0 if roles else sum(map(bool, cells)))) > best:
                best, found = score, (dialect, number)
            if dialect.separator != " " and len(roles) > 1 and roles >= set(wanted.required) - named:
                return dialect, number
    return found


def _has_row_names(line: str, header: Sequence[str], sample: Sequence[list[str]], dialect: _Dialect) -> bool:
    """Whether each row starts with its number, for which the header has no name, as R's write.table has it."""
    return (
        (line.startswith('"') or dialect.separator in "\t ")
        and all(len(row) == len(header) + 1 and row[0].isdecimal() for row in sample)
        and any(row[-1].strip() for row in sample)
        and len({row[0] for row in sample}) == len(sample)
    )


def _shape(cells: Sequence[str]) -> list[bool]:
    """Which cells have a digit. Rows of data are alike in this, and unlike titles and free text."""
    return [bool(re.search(r"\d", cell)) for cell in cells]


def _check_header(
    text: Text, header: Sequence[str], above: Sequence[list[str]], sample: Sequence[list[str]], wanted: Wanted
) -> None:
    if not wanted.found(header) and any(
        re.fullmatch(r"-?\d[-+\d.,/e ]*|.*\d:\d\d.*", cell) for cell in header
    ):
        raise ValueError(
            f"{text.name} has no header: its first row holds data. Add a first line that names the columns, "
            f"which must include {', '.join(dict.fromkeys(wanted.required))}."
        )
    if len(header) == 1 and len(wanted.found(header[0].split())) > 1:
        raise ValueError(f"{text.name} has its columns lined up with spaces. Save it with commas or tabs.")
    shapes = [_shape(row) for row in sample]
    full = [_shape(row) for row in above if sum(map(bool, row)) >= len(header) > 2 and any(_shape(row))]
    if any(shape in shapes or full.count(shape) > 2 for shape in full):
        wanted.locate(header, text.name)
        raise ValueError(
            f"{text.name}, line {len(above) + 1}: the header has rows of data above it. Move it to the top."
        )


def _quoting(db: Database, text: Text, skip: int, width: int, scans: dict[_Dialect, str]) -> _Dialect:
    """The first way of quoting under which no row is lost. With tabs or bars, quotes may be plain text."""
    faults = []
    for dialect, scan in scans.items():
        try:
            # With no cell asked for, DuckDB counts a last row with an open quote, which it drops otherwise.
            ((rows, _),) = db.records(f"SELECT count(*), count(c{width - 1}) + count(c{width}) FROM {scan}")
        except duckdb.InvalidInputException as error:
            if "unterminated quote" not in str(error):
                return dialect
            faults.append(int(re.findall(r"Line: (\d+)", str(error))[0]))
            continue
        whole = rows == text.lines - skip and not text.quotes % 2
        if whole or not (line := _stray_quote(text, dialect, skip, width, rows)):
            return dialect
        faults.append(line)
        break
    if dialect.separator in "\t|":
        return replace(dialect, quote="", escape="")
    raise ValueError(
        f"{text.name}, line {faults[0]}: the row has an unpaired quote, which would swallow the rows after it. "
        "Remove it, or put the cell in quotes and double the quotes inside."
    )


def _stray_quote(text: Text, dialect: _Dialect, skip: int, width: int, rows: int) -> int | None:
    """The first line with a quote that is never closed, or is closed only after what looks like another row.

    Failing those, if the file has not the number of ``rows`` that DuckDB found, the first with an odd quote.
    """
    lines: list[str] = []
    records, odd = 0, None

    def remembered(line: str) -> str:
        lines.append(line)
        return line

    with text.open() as file:
        for line, record in dialect.records(map(remembered, chain(islice(file, skip, None), ["\n"]))):
            first, *rest = ([each.split(dialect.separator) for each in lines if each.strip()]) or [[]]
            unclosed = bool(record) and lines[-1] == "\n"
            if unclosed or (len(first) >= width and any(_is_row(other, first, width) for other in rest)):
                return skip + line
            records += bool(record)
            odd = odd or (skip + line if lines[0].count('"') % 2 else None)
            lines.clear()
    return None if records == rows else odd or skip + 1


def _is_row(cells: Sequence[str], like: Sequence[str], width: int) -> bool:
    numeric = [ours for ours, theirs in zip(_shape(cells), _shape(like), strict=False) if theirs]
    return len(cells) >= width and 2 * sum(numeric) >= len(numeric)
