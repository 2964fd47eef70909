"""Which of a table's columns holds the person, the session and so on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from revealed.logs.events import folded
from revealed.logs.options import LogOptions

# A log may lack these three, so a usual name for one must not be taken for its absence.
_OPTIONAL = {
    "session": ("session", "session id", "ga session id"),
    "step": ("step",),
    "time": ("time", "timestamp", "datetime", "event time", "event timestamp", "created at"),
}
_TRIALS = ("step", "trial", "trial number", "trial index")
_GA4 = {"person": ("user_pseudo_id",), "page": ("page_location",)}


def column_key(name: str) -> str:
    """The form in which column names are compared: ``User ID`` is ``user_id``."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", folded(name))


@dataclass(frozen=True)
class Wanted:
    """The names that each role's column may have, best first, and the roles that must be found."""

    names: Mapping[str, Sequence[str]]
    required: Sequence[str]

    @classmethod
    def for_log(cls, options: LogOptions, *values: str) -> Self:
        """The columns of a log whose events are described by the roles ``values``."""
        usual = {role: (role, *_GA4.get(role, ())) for role in ("person", *values)} | _OPTIONAL
        if "action" in values:
            usual["step"] = _TRIALS
        given = {role: [name] for role in usual if (name := getattr(options, f"{role}_column"))}
        keys = [column_key(name) for (name,) in given.values()]
        if len(set(keys)) < len(keys):
            raise ValueError("Two of the column options name the same column.")
        free = {role: [name for name in usual[role] if column_key(name) not in keys] for role in usual}
        return cls(free | given, ("person", *values, *given))

    @classmethod
    def for_labels(cls, options: LogOptions, column: str) -> Self:
        """The columns of a table of labels, which may call the person as the log does or ``person``."""
        person = [name for name in (options.person_column, "person", *_GA4["person"]) if name]
        return cls({"person": person, "label": [column]}, ("person", "label"))

    def matches(self, header: Sequence[str]) -> int:
        """How many of the required columns ``header`` has."""
        keys = set(map(column_key, header))
        return sum(any(column_key(name) in keys for name in self.names[role]) for role in {*self.required})

    def locate(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The position in ``header`` of each role that it has."""
        keys, found = list(map(column_key, header)), {}
        for role, names in self.names.items():
            if name := next((name for name in names if column_key(name) in keys), None):
                places = [place for place, key in enumerate(keys) if key == column_key(name)]
                if len(places) > 1 and (len({header[place] for place in places}) < len(places)):
                    raise ValueError(f"{source} has more than one column called {name!r}. Rename one.")
                found[role] = header.index(name) if name in header else places[0]
            elif role in self.required:
                shown = ", ".join(repr(name[:40]) for name in header[:30] if name) or "none"
                option = "--label" if role == "label" else f"--{role}-column"
                raise ValueError(
                    f"{source} has no column {(names or [role])[0]!r}. Its columns: {shown}"
                    f"{', …' if len(header) > 30 else ''}. Name the right one with {option}."
                )
        return found
