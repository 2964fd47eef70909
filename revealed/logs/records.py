"""JSON Lines, or a JSON array of records, as a sheet."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import duckdb

from revealed.core.documents import parse_json
from revealed.logs.database import Database, listed, literal
from revealed.logs.ga4 import PARAMETERS
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import folded
from revealed.logs.text import Text

MAX_KEYS = 2000
_UNTYPED = {"JSON", "NULL"}
"""The types that DuckDB gives to {} and null."""

Keys = tuple[str, ...]


def records_sheet(db: Database, text: Text) -> Sheet:
    """Values are read as text, so that no id is taken for a date. Keys that differ in case are one column."""
    objects = f"read_json_objects({text.arguments}, format='auto')"
    _, start = next(_filled_lines(text), (0, "[]"))
    one_a_line = start[0] + start[-1] == "{}"
    try:
        numbered = f"(SELECT json_structure(json)::TEXT AS shape, row_number() OVER () AS n FROM {objects})"
        shapes = db.select("shape", f"{numbered} GROUP BY shape ORDER BY min(n)")
    except duckdb.InvalidInputException:
        for number, line in _filled_lines(text) if one_a_line or start[0] not in "[{" else ():
            try:
                parse_json(line, text.name)
            except ValueError:
                raise ValueError(f"{text.name}, line {number}: this is not JSON.") from None
        raise

    types: dict[Keys, set[str]] = defaultdict(set)
    for shape in shapes:
        for keys, kind in _leaves(parse_json(shape, text.name)):
            types[keys] |= {kind} - _UNTYPED
        if len(types) > MAX_KEYS:
            raise ValueError(f"{text.name} has over {MAX_KEYS:,} different keys. Give each event one record.")
    if types.pop((), None):
        raise ValueError(f'{text.name} is not a list of records such as {{"person": "a", "page": "home"}}.')

    parents = {keys[:depth] for keys in types for depth in range(len(keys))}
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    lists, pointers = {}, ["/"]
    for keys, kinds in types.items():
        name, value = ".".join(map(str.strip, keys)), "NULL::TEXT"
        if name == "event_params" or kinds - {"LIST"}:  # a list in some records and text in others is text
            pointers.append("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))
            value = f"x[{len(pointers)}]"
        if kinds == {"LIST"}:
            lists[name] = f"from_json({value}, {literal(PARAMETERS)})"
        elif kinds or keys not in parents:
            spellings[folded(name)][value] = name
    cells = [(next(iter(same.values())), f"coalesce({', '.join(same)})") for same in spellings.values()]

    def place(row: int) -> str:
        line = one_a_line and next(islice(_filled_lines(text), row, None), None)
        return f"line {line[0]}" if line else f"record {row + 1}"

    scan = f"(SELECT json_extract_string(json, {listed(pointers)}) AS x FROM {objects})"
    return Sheet(text.name, scan, cells, place, lists)


def _leaves(shape: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """Yield the keys that lead to each value that is no object, and its type."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, "LIST" if isinstance(shape, list) else shape


def _filled_lines(text: Text) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(map(str.strip, text), 1) if line)
