"""Files and sheets that are copies of others, such as ``P01 - Copy.csv``."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache

from revealed.logs.columns import Wanted
from revealed.logs.options import LogOptions
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import column_key, folded

_COPY = re.compile(
    r"(?:^|[-_ (]+)(?:copy(?: of)?|[ck]opie|c[oó]pia|kopia|backup|bak)(?![^\W\d_])\)?(?: \d+)?"
)
_NUMBER = re.compile(r" ?\(\d+\)")
_SHORT = 100
"""Files of so few bytes may be equal by chance."""


def copies(
    sheets: Sequence[Sheet], wanted: Wanted, options: LogOptions, query: Callable[[Sheet, str], Hashable]
) -> list[Sheet]:
    """The sheets that have another's cells, and its name with more added or no steps that would show the overlap.

    ``query`` gives an SQL aggregate of a sheet.
    """

    @cache
    def content(number: int) -> Hashable:
        sheet = sheets[number]
        cells = ", ".join(f"coalesce({sql}, '')" for _, sql in sheet.cells)
        return tuple(map(column_key, sheet.header)), query(sheet, f"md5(list(hash({cells}))::TEXT)")

    paths = {number: sheet.path for number, sheet in enumerate(sheets) if sheet.path}
    seen: dict[Hashable, list[int]] = {}
    found, sizes = [], Counter(paths.values())
    for number in sorted(paths, key=lambda number: len(paths[number].name + sheets[number].title)):
        sheet, path = sheets[number], paths[number]
        stem = folded(re.sub(r"(?i)(\.\w+)?(\.gz)?$", "", path.name))
        name = f"{folded(sheet.title)}/{stem}" if sizes[path] > 1 else stem
        unmarked = "/".join(_COPY.sub("", part).strip("-_ ") for part in name.split("/"))
        own: list[Hashable] = [(path.parent, _NUMBER.sub("", unmarked))]
        roles, size = wanted.found(sheet.header), path.stat().st_size
        by_file = options.session_column in ("file", "folder")
        if "person" in roles and "step" not in roles and size > _SHORT and not by_file:
            own.append(size)
        keys = {*own, unmarked, *_shorter(name)} - {name}
        if any(content(other) == content(number) for key in keys for other in seen.get(key, ())):
            found.append(sheet)
            continue
        if unmarked != name and unmarked in seen:
            raise ValueError(
                f"{sheet.name} is named as a copy of {sheets[seen[unmarked][0]].name}, but their cells differ. "
                "Give only the right one, or rename the copy if it has other events."
            )
        for key in (*own, name):
            seen.setdefault(key, []).append(number)
    return found


def _shorter(name: str) -> Iterator[str]:
    """``name`` without some of its first or last words."""
    for gap in re.finditer(r"[-_ .(]+", name):
        yield from (name[: gap.start()], name[gap.end() :])
