"""Which of a table's columns holds the person, the session and so on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from revealed.logs.options import LogOptions
from revealed.logs.spelling import column_key

_USUAL = {
    "person": ("user_pseudo_id", "participant", "participant_id", "subjID", "subject_id", "subject_nr"),
    "page": ("page_location",),
    "session": ("session_id", "ga_session_id"),
    "time": ("timestamp", "datetime", "event_time", "event_timestamp", "created_at"),
}
_USUAL_FOR_TRIALS = {
    "person": ("subject",),
    "step": ("trial", "trial_number", "trial_index", "trial_nr", "trial_no", "trial_num"),
    "action": ("choice",),
    "observation": ("outcome", "reward"),
}


@dataclass(frozen=True)
class Wanted:
    """The names that each role's column may have, best first, and the roles that must be found."""

    names: Mapping[str, Sequence[str]]
    required: Sequence[str]
    values: Sequence[str] = ()
    """In a log, the roles that say what happened."""
    advice: str = " Name the right one with --{}-column."
    """What to do if a role's column is missing."""
    people: Collection[str] = ()
    sessions: Collection[str] = ()
    """For a test log, the fitted log's people and sessions, which its files may be named after."""

    @classmethod
    def for_log(
        cls,
        options: LogOptions,
        *values: str,
        optional: Sequence[str] = (),
        test: bool = False,
        inputs: Sequence[str] = (),
    ) -> Self:
        """The columns of a log whose events are described by the roles ``values``, and perhaps ``optional``.

        A ``test`` log is read with the fitted one's options.
        """
        extra = _USUAL_FOR_TRIALS if "action" in values else {}
        roles = ("person", *values, *optional, "session", "step", "time")
        usual = {role: (role, *_USUAL.get(role, ()), *extra.get(role, ())) for role in roles}
        given = {role: [name] for role in usual if (name := getattr(options, f"{role}_column"))}
        keys = [column_key(name) for (name,) in given.values()]
        if len(set(keys)) < len(keys):
            raise ValueError("Two of the column options name the same column.")
        keys += map(column_key, inputs)
        free = {role: [name for name in usual[role] if column_key(name) not in keys] for role in usual}
        advice = " It is read as the fitted log was, so it needs the same columns." if test else cls.advice
        return cls(free | given, ("person", *values, *given), values, advice)

    @classmethod
    def for_labels(cls, options: LogOptions, column: str) -> Self:
        """The columns of a table of labels, which may call the person as the log does or by a usual name."""
        person = [name for name in (options.person_column, "person", *_USUAL["person"], "subject") if name]
        return cls({"person": person, "label": [column]}, ("person", "label"))

    @property
    def trials(self) -> bool:
        return "action" in self.values

    def found(self, header: Sequence[str]) -> set[str]:
        """The roles that ``header`` has."""
        keys = set(map(column_key, header))
        return {role for role, names in self.names.items() if keys & set(map(column_key, names))}

    def locate(self, header: Sequence[str], source: str, lists: Sequence[str] = ()) -> dict[str, int]:
        """The position in ``header`` of each role that it has. ``lists`` are the columns that hold lists."""
        keys, found = list(map(column_key, header)), {}
        for role, names in self.names.items():
            if name := next((name for name in names if column_key(name) in keys), None):
                places = [place for place, key in enumerate(keys) if key == column_key(name)]
                if len(places) > 1 and (len({header[place] for place in places}) < len(places)):
                    raise ValueError(f"{source} has more than one column called {name!r}. Rename one.")
                found[role] = header.index(name) if name in header else places[0]
            elif role in self.required:
                advice = self.advice.format(role).replace("--label-column", "--label")
                if not (self.found(header) or set(keys) & set(self.names)):
                    advice += " If the file has no header, add a first line that names its columns."
                if role == "person" and self.values:
                    advice += " If each file is one person's, give --person-column file."
                if lists:
                    advice += (
                        f" Columns that hold a list cannot be read ({', '.join(map(repr, lists[:10]))}): "
                        "unnest the list, so that each event has one row."
                    )
                raise ValueError(no_column(source, (names or [role])[0], header) + advice)
        return found


def no_column(source: str, name: str, header: Sequence[str]) -> str:
    """The message that ``source`` lacks the column ``name``."""
    shown = ", ".join(repr(name[:40]) for name in header[:30] if name) or "none"
    return f"{source} has no column {name!r}. Its columns: {shown}{', …' if len(header) > 30 else ''}."
