"""Which of a table's columns holds the person, the session and so on. Each of those is a *role*."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from revealed.logs.options import LogOptions
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import column_key

USUAL_NAMES = {
    "person": ("user_pseudo_id", "participant", "participant_id", "subjID", "subject_id", "subject_nr"),
    "page": ("page_location",),
    "session": ("session_id", "ga_session_id"),
    "time": ("timestamp", "datetime", "event_time", "event_timestamp", "created_at"),
}
USUAL_FOR_TRIALS = USUAL_NAMES | {
    "person": (*USUAL_NAMES["person"], "subject"),
    "step": ("trial", "trial_number", "trial_index", "trial_nr", "trial_no", "trial_num"),
    "action": ("choice",),
    "observation": ("outcome", "reward"),
    "stimulus": ("cue", "stim"),
}


@dataclass(frozen=True)
class Schema:
    """What is asked of a table."""

    names: Mapping[str, Sequence[str]]
    """The names that each role's column may have, best first."""
    required: Sequence[str]
    options: LogOptions
    advice: str = ""
    """What to do if the role ``{}`` has no column."""
    values: Sequence[str] = ()
    """In a log, the roles that say what happened."""
    fitted: pd.DataFrame | None = None
    """For a test log, the ``person`` and ``session`` ids of the fitted log, which its files may be named after."""

    @property
    def test(self) -> bool:
        """Whether the table is a test log, which is read as the fitted log was."""
        return self.fitted is not None

    @property
    def trials(self) -> bool:
        """Whether the table is an experiment's trials."""
        return "action" in self.values

    def roles(self, header: Collection[str]) -> dict[str, str]:
        """The name in ``header`` of each role that it has. One that is spelled exactly comes first."""
        spelled = {column_key(name): name for name in reversed(list(header))}
        return {
            role: name if name in header else spelled[column_key(name)]
            for role, names in self.names.items()
            for name in reversed(names)  # so that the best is written last
            if column_key(name) in spelled
        }

    def check(self, sheet: Sheet) -> dict[str, str]:
        """Return the ``roles`` of ``sheet``, and refuse it if one that is required is missing, or one is doubled."""
        roles = self.roles(sheet.header)
        for name in roles.values():
            if sheet.header.count(name) > 1:
                raise ValueError(f"{sheet.name} has more than one column called {name!r}. Rename one.")
        for role in self.required:
            if role not in roles:
                advice = self.advice.format(role)
                if not (roles or self.names.keys() & map(column_key, sheet.header)):
                    advice += " If the file has no header, add a first line that names its columns."
                if role == "person" and self.values:
                    advice += " If each file is one person's, give --person-column file."
                if sheet.lists:
                    advice += (
                        f" Columns that hold a list cannot be read ({', '.join(map(repr, [*sheet.lists][:10]))}): "
                        "unnest the list, so that each event has one row."
                    )
                raise ValueError(no_column(sheet.name, [*self.names[role], role][0], sheet.header) + advice)
        return roles


def no_column(source: str, name: str, header: Sequence[str]) -> str:
    """The message that ``source`` lacks the column ``name``."""
    shown = ", ".join(repr(name[:40]) for name in header[:30] if name) or "none"
    return f"{source} has no column {name!r}. Its columns: {shown}{', …' if len(header) > 30 else ''}."
