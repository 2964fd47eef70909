"""Text with separators between its cells, as a sheet. DuckDB parses it, once we know its header and quoting."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, tee
from typing import NamedTuple

import duckdb

from revealed.core.arrays import BoolArray
from revealed.logs.columns import Schema
from revealed.logs.database import Database, listed, literal
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import MISSING
from revealed.logs.text import Text

MAX_TITLE_ROWS, MAX_COLUMNS = 100, 3000
_QUOTED_NOTHING = re.compile(f'"(?:{"|".join(map(re.escape, MISSING))})"')
_SAMPLE = 20
"""How many rows under the header are looked at for their width and their likeness to the rows above it."""


class _Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    escape: str = '"'

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the number of lines before each record and up to its end, and its cells. An empty line has none."""
        csv.field_size_limit(2**31 - 1)
        records = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            escapechar=self.escape.strip('"') or None,
            skipinitialspace=self.separator != " ",
        )
        start = 0
        for record in records:
            yield start, records.line_num, record
            start = records.line_num

    def cells(self, line: str) -> list[str]:
        return [cell.strip() for cell in next(self.records([line]))[-1]]


def delimited_sheet(db: Database, text: Text, schema: Schema) -> Sheet:
    """The header is the first line that names most of our columns, with the separator that makes it so."""
    if not text.start.strip(' \t\n,;"'):
        return Sheet(text.name)
    top = [line[: 2**21] for line in islice(text, MAX_TITLE_ROWS + _SAMPLE)]
    dialect, titles = _find_header(top, schema)
    (_, header_lines, header), *below = islice(dialect.records(top[titles:]), _SAMPLE)
    skip, sample = titles + header_lines, [row for *_, row in below if row]
    row_names = _has_row_names(top[titles], header, sample, dialect)
    header = list(map(str.strip, header))
    while header and not header[-1]:
        header.pop()
    above = list(map(dialect.cells, top[:titles]))
    _check_header(text.name, header, above, sample, schema)

    width = row_names + len(header)
    cells = [f"c{number}" for number in range(max([width, *map(len, sample)]) + 1)]
    if len(cells) > MAX_COLUMNS + 1:
        raise ValueError(
            f"{text.name} has {len(cells) - 1:,} columns, and the limit is {MAX_COLUMNS:,}. Delete any stray cells "
            "on the right, and give each event one row."
        )

    def scan(dialect: _Dialect, nulls: str = "chr(13)") -> str:
        """No cell equals the default ``nulls``, so NULL marks a cell that the row lacks, and '' an empty one."""
        records = len(list(dialect.records(top[:skip])))
        return (
            f"read_csv({text.arguments}, auto_detect=false, header=false, skip={records}, nullstr={nulls}, "
            f"delim={literal(dialect.separator)}, quote={literal(dialect.quote)}, escape={literal(dialect.escape)}, "
            f"null_padding=true, parallel={not text.quotes}, columns={dict.fromkeys(cells, 'VARCHAR')})"
        )

    if text.quotes:
        dialect = _quoting(db, text, dialect, skip, width, scan)
    # A file that does not quote may still have cells in quotes, as from two programs.
    values = cells if dialect.quote else [f"""regexp_replace({c}, '^"([^"]*)"$', '\\1')""" for c in cells]

    def place(row: int) -> str:
        starts = (start for start, _, record in dialect.records(islice(text, skip, None)) if record)
        return f"line {skip + next(islice(starts, row, None), 0) + 1}"

    @cache
    def quotes_nothing() -> bool:
        return text.quotes > 0 and any(map(_QUOTED_NOTHING.search, text))

    def bare(cell: str) -> BoolArray | bool:
        if cell in values and quotes_nothing():
            bare_is_null = scan(dialect, f"{listed(MISSING)}, allow_quoted_nulls=false")
            return db.select(f"coalesce({cell} NOT IN {listed(MISSING)}, true)", bare_is_null)
        return cell in values

    skipped = sum(map(any, above))
    return Sheet(
        text.name,
        scan(dialect),
        list(zip(header, values[row_names:], strict=False)),
        place,
        ragged=f"{cells[width - 1]} IS NULL OR trim(concat({', '.join(cells[width:])})) != ''",
        remark=r"c1 IS NULL AND NOT regexp_matches(c0, '[,;\t|\n]')" if width > 2 else "false",
        bare=bare,
        as_written=text.start.startswith("person,session,step,"),
        notes=(f"Title lines above the header were passed over: {skipped}.",) if skipped else (),
    )


def _find_header(top: Sequence[str], schema: Schema) -> tuple[_Dialect, int]:
    """Return the dialect and the number of the header's line.

    If no line names a column of ours, the first of the fullest is the one to show in the error.
    """
    needed = set(schema.required) - ({"person"} if schema.trials else set())  # the file's name may give that
    scores = {}
    for number, (line, after) in enumerate(zip(top[: MAX_TITLE_ROWS + 1], [*top[1:], ""], strict=False)):
        for dialect in (_Dialect(separator) for separator in ",;\t| " if separator in line + ","):
            cells = dialect.cells(line)
            roles = set(schema.roles(cells))
            if dialect.separator == " ":  # any sentence has spaces, so the next line must have as many
                if len(roles) < 2 or len(dialect.cells(after)) - len(cells) not in (0, 1):
                    continue
            elif len(roles) > 1 and roles >= needed:
                return dialect, number
            scores[dialect, number] = len(roles), 0 if roles else sum(map(bool, cells))
    return max(scores, key=scores.__getitem__)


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
    name: str, header: list[str], above: Sequence[list[str]], sample: Sequence[list[str]], schema: Schema
) -> None:
    """Refuse a header that is data, that is all in one cell, or that has data ``above`` it."""
    if not schema.roles(header) and any(
        re.fullmatch(r"-?\d[-+\d.,/e ]*|.*\d:\d\d.*", cell) for cell in header
    ):
        raise ValueError(
            f"{name} has no header: its first row holds data. Add a first line that names the columns, "
            f"which must include {', '.join(schema.required)}."
        )
    if len(header) == 1 and len(schema.roles(header[0].split())) > 1:
        raise ValueError(f"{name} has its columns lined up with spaces. Save it with commas or tabs.")
    full = [_shape(row) for row in above if sum(map(bool, row)) >= len(header) > 2 and any(_shape(row))]
    if any(shape in map(_shape, sample) or full.count(shape) > 2 for shape in full):
        schema.check(Sheet(name, named=dict.fromkeys(header, "")))
        raise ValueError(
            f"{name}, line {len(above) + 1}: the header has rows of data above it. Move it to the top."
        )


def _quoting(
    db: Database, text: Text, dialect: _Dialect, skip: int, width: int, scan: Callable[[_Dialect], str]
) -> _Dialect:
    """The first way of quoting under which no row is lost. With tabs or bars, quotes may be plain text."""
    faults = []
    for option in (dialect, dialect._replace(escape="\\")):
        try:
            # With no cell asked for, DuckDB counts a last row with an open quote, which it drops otherwise.
            (rows,), _ = db.run(f"SELECT count(*), count(c{width - 1}) + count(c{width}) FROM {scan(option)}")
        except duckdb.InvalidInputException as error:
            if "unterminated quote" not in str(error):
                raise
            faults += re.findall(r"Line: (\d+)", str(error))
            continue
        whole = rows == text.line_count - skip and not text.quotes % 2
        if whole or not (line := _stray_quote(text, option, skip, width, rows)):
            return option
        faults.append(line)
        break
    if dialect.separator in "\t|":
        return _Dialect(dialect.separator, "", "")
    raise ValueError(
        f"{text.name}, line {faults[0]}: the row has an unpaired quote, which would swallow the rows after it. "
        "Remove it, or put the cell in quotes and double the quotes inside."
    )


def _stray_quote(text: Text, dialect: _Dialect, skip: int, width: int, rows: int) -> int | None:
    """The first line with a quote that is never closed, or is closed only after what looks like another row.

    Failing those, if the file has not the number of ``rows`` that DuckDB found, the first with an odd quote.
    """
    # Only an unclosed record ends with the empty line that is added.
    parsed, copy = tee(chain(islice(text, skip, None), "\n"))
    odd = None
    for start, end, record in dialect.records(parsed):
        lines = list(islice(copy, end - start))
        if record:
            first, *rest = [line.split(dialect.separator) for line in lines]
            if lines[-1] == "\n" or (
                len(first) >= width and any(_is_row(other, first, width) for other in rest)
            ):
                return skip + start + 1
            rows -= 1
            if odd is None and lines[0].count('"') % 2:
                odd = start
    return skip + (odd or 0) + 1 if rows else None


def _is_row(cells: Sequence[str], like: Sequence[str], width: int) -> bool:
    """Whether a line has a row's width, and digits in most of the cells in which the row ``like`` has them."""
    numeric = [ours for ours, theirs in zip(_shape(cells), _shape(like), strict=False) if theirs]
    return len(cells) >= width and 2 * sum(numeric) >= len(numeric)
