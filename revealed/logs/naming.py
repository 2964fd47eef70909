"""The person and the session that a file's name gives, where a log is one file for each."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from revealed.logs.columns import Wanted
from revealed.logs.options import LogOptions
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import column_key

_PERSON = re.compile(r"(?i)(?<![a-z\d])(sub-[a-z\d]+|(sub|subj|subject|participant|pp?)[-_ ]?\d+)")
_ONLY_S = re.compile(r"(?i)\D*?(?<![a-z])(s[-_ ]?\d+)\D*")
"""s01 is a subject if the name has no other number, and may be a session if it has."""
_RUN = re.compile(
    r"(?i)(?<![a-z])(ses-[a-z\d]+|(ses|sess|session|run|block|day|visit)[-_ ]?\d+)"
    r"|20\d\d[-_](\d\d|[a-z]{3})[-_]\d\d([-_ T]\d\d[h:.-]?\d\d[\d.-]*)?"
)
_MAYBE_PEOPLE = re.compile(r"user|visitor|customer|client|subj|particip|person|worker|player|prolific|^.?id$")

_GROUP = re.compile(r"patients?|hc|(group|grp|cohort)([a-z]|\d+)")
"""Nobody is in two groups."""
_MAYBE_GROUP = re.compile(
    r"controls?|ctrl|ctl|cases?|clinical|treatment|treated|experimental|intervention|young(er)?|older|elderly"
    r"|child(ren)?|adults?|(fe)?males?|(wo)?men|site([a-z]|\d+)"
    r"|healthy|adhd|asd|autism|autistic|mdd|depressed|ocd|ptsd|gad|bpd|bipolar|scz|sz|schizophrenia|pd|mci|td"
)
"""These name a group, but may also name a condition."""
_OCCASION = re.compile(
    r"(pre|post|re)?(test)?|before|after|baseline|followup|follow|up|practice|training|main|first|second|\d+"
    r"|(s|t|v|w|time|wave|week|part|phase|round)\d+|session[a-z]"
)
_WORD = re.compile(r"[^\W_]+")
_NUMBERED = re.compile(
    r"(?i)(?<![a-z])(group|grp|cohort|site|session|time|wave|week|part|phase|round)[-_ ](?=\d|[a-z](?![a-z\d]))"
)


@dataclass(frozen=True)
class _Name:
    """A file's name and its folder's. A workbook with several sheets is their folder."""

    folder: str
    stem: str
    above: tuple[str, ...] = ()
    """The folders from the first in which the log's paths differ."""

    @property
    def words(self) -> list[str]:
        """Those of the path, but for a run or a task. ``group_A`` is one word, and so is ``week_2``."""
        text = re.sub(r"(?i)_task-[a-z\d]+", "", _RUN.sub("", "/".join((*self.above, self.stem))))
        return _WORD.findall(_NUMBERED.sub(r"\1", text))

    @property
    def run(self) -> str:
        return "_".join(match[0] for match in _RUN.finditer(self.stem))

    @property
    def parts(self) -> list[str]:
        """The rest of the name, cut after each separator."""
        return re.findall(r"[^-_ .]+[-_ .]*", _RUN.sub("", self.stem))

    def start(self, parts: int | None = None) -> str:
        return "".join(self.parts[:parts]).strip("-_ .")

    @property
    def person(self) -> str:
        """The part that is marked as a person's number, as in ``sub-01_run-2``; or ''."""
        match = _PERSON.search(self.stem) or _PERSON.fullmatch(self.folder)
        match = match or _ONLY_S.fullmatch(self.start()) or re.fullmatch(r"(?i)(s\d+)", self.folder)
        return match[1] if match else ""


def with_names(sheets: list[Sheet], wanted: Wanted, options: LogOptions, several: bool) -> list[Sheet]:
    """Add the columns ``file`` and ``folder`` if options name them, and a person and a session if none has any."""
    files, names = _names(sheets)
    header = {column_key(name) for sheet in sheets for name in sheet.header}
    asked = {column_key(name or "") for name in (options.person_column, options.session_column)} - header
    offered = {"file": [file.stem for file in files], "folder": [file.folder for file in files]}
    columns = {name: values for name, values in offered.items() if name in asked}
    if (column := column_key(options.person_column or "")) in columns and "page" not in wanted.names:
        columns[column] = _told_apart(files, columns[column], options)
    found = wanted.found([*header, *columns])

    people = [name.person for name in names]
    if not ("person" in found or options.person_column or any(map(_MAYBE_PEOPLE.search, header))):
        if wanted.trials and len(wanted.people):
            people = _fitted_people(names, wanted.people)
        elif wanted.trials and several and not all(people):
            people = _unmarked_people(names)
        if all(people):
            columns["person"] = people = _told_apart(names, people, options)
    if not ("session" in found or options.session_column):
        runs = [name.run for name in names]
        readings = [[name.stem for name in names], [name.folder for name in names]]
        if "person" in columns and (known := [r for r in readings if {*r} & {*wanted.sessions}]):
            columns["session"] = known[0]
        elif "person" in columns and (any(runs) or len(set(people)) < len(people)):
            columns["session"] = _sessions(names, people)
        elif wanted.trials and all(people) and all(runs):
            columns["session"] = runs

    taken = [role for role in ("person", "session") if role in columns]
    notes = [f"The files' names give the {' and the '.join(taken)}."] if taken else []
    return [
        replace(
            sheet, named={name: cells[n] for name, cells in columns.items()}, notes=(*sheet.notes, *notes)
        )
        for n, sheet in enumerate(sheets)
    ]


def file_groups(sheets: Sequence[Sheet], doubtful: bool) -> list[str]:
    """The words that name a group in each sheet's path, with those that may do so if ``doubtful``."""
    patterns = (_GROUP, _MAYBE_GROUP) if doubtful else (_GROUP,)
    return [
        " ".join(
            sorted({word for word in map(str.lower, name.words) if any(p.fullmatch(word) for p in patterns)})
        )
        for name in _names(sheets)[1]
    ]


def _names(sheets: Sequence[Sheet]) -> tuple[list[_Name], list[_Name]]:
    """The name of each sheet's file, and its own."""
    paths = [sheet.path.absolute() for sheet in sheets if sheet.path]
    levels, sizes = zip_longest(*(path.parent.parts for path in paths)), Counter(paths)
    shared = next((n for n, folders in enumerate(levels) if len({*folders}) > 1), len(paths[0].parts))
    files = [
        _Name(path.parent.name, Path(re.sub(r"(?i)\.gz$", "", path.name)).stem, path.parent.parts[shared:])
        for path in paths
    ]
    return files, [
        _Name(file.stem, sheet.title, (*file.above, file.stem)) if sizes[path] > 1 else file
        for file, path, sheet in zip(files, paths, sheets, strict=True)
    ]


def _told_apart(names: Sequence[_Name], people: list[str], options: LogOptions) -> list[str]:
    """``people``, each with their group in front if two groups use one id, as control_P01 and patient_P01 do.

    Other words that differ between a person's files name the session if they follow the id, as in P01_easy.
    """
    files: dict[str, list[int]] = {}
    for number, person in enumerate(people):
        files.setdefault(person, []).append(number)
    groups: set[str] = set()
    for person, numbers in files.items():
        words = [[word.lower() for word in names[number].words] for number in numbers]
        shared, own = set.intersection(*map(set, words)), _WORD.findall(person.lower())
        differing = {word for each in words for word in {*each} - shared if not _OCCASION.fullmatch(word)}
        leading = {word for each in words for word in each[: min(map([*each, *own].index, own), default=0)]}
        telling = {w for w in differing if w in leading or _GROUP.fullmatch(w) or _MAYBE_GROUP.fullmatch(w)}
        if any(map(_GROUP.fullmatch, telling)):
            groups |= telling.union(*(differing & {*each} for each in words if telling.isdisjoint(each)))
        elif telling and options.session_column not in ("file", "folder"):
            first, *rest = ("/".join((*names[number].above, names[number].stem)) for number in numbers)
            raise ValueError(
                f"Several files or sheets are called {person!r} ({first}, {', '.join(rest[:3])}), and could be one "
                "person's or several people's. If one person's, give --session-column file, or --session-column "
                "folder. If not, give --person-column file, or name them as in sub-A01_run-2 and sub-B01_run-2."
            )
    marks = ([word for word in name.words if word.lower() in groups] for name in names)
    return [
        "_".join([*(word for word in dict.fromkeys(each) if word not in _WORD.findall(person)), person])
        for each, person in zip(marks, people, strict=True)
    ]


def _unmarked_people(names: Sequence[_Name]) -> list[str]:
    """Whose each file is, going by the parts of the names that differ."""
    whole, folders = [name.start() for name in names], [name.folder for name in names]
    if not all(whole) or (len(set(whole)) == 1 < len(set(folders)) and not all(map(_RUN.fullmatch, folders))):
        return folders
    differing = (
        n for n, parts in enumerate(zip_longest(*(name.parts for name in names))) if len({*parts}) > 1
    )
    cut = next(differing, 0) + 1
    heads = [name.start(cut) for name in names]
    tails = {tuple(name.parts[cut:]) for name in names}
    if len(set(whole)) in (len(set(heads)), len(tails)):
        return whole
    if len(set(heads)) >= len(tails) and all(re.search(r"\d", head) for head in heads):
        return heads  # as in 101_pre, 101_post, 102_pre
    head = Counter(heads).most_common(1)[0][0]
    raise ValueError(
        f"Several files' names start with {head!r}, which could be a person or a group. If each file is another "
        "person's, give --person-column file. Otherwise name the files as in sub-01_run-2."
    )


def _fitted_people(names: Sequence[_Name], fitted: Collection[str]) -> list[str]:
    """The reading of a test log's names that gives most of the fitted log's people."""
    readings = [[name.person or name.start() for name in names], [name.folder for name in names]]
    readings += [[name.start(parts) for name in names] for parts in (None, 1, 2, 3)]
    readings += [  # the people of groups that share ids
        [
            next(
                (
                    f"{word}_{person}"
                    for word in (*name.words, *_Name("", name.folder).words)
                    if f"{word}_{person}" in fitted
                ),
                person,
            )
            for name, person in zip(names, people, strict=True)
        ]
        for people in readings
    ]
    return max(readings, key=lambda people: sum(person in fitted for person in people))


def _sessions(names: Sequence[_Name], people: Sequence[str]) -> list[str]:
    """The shortest names that tell each person's files apart."""
    folders = [name.folder if _RUN.fullmatch(name.folder) else "" for name in names]
    both = [
        folder and f"{folder}_{name.run or name.stem}" for folder, name in zip(folders, names, strict=True)
    ]
    for sessions in ([name.run for name in names], [name.stem for name in names], folders, both):
        if all(sessions) and len(set(zip(people, sessions, strict=True))) == len(names):
            return sessions
    stem = Counter(name.stem for name in names).most_common(1)[0][0]
    raise ValueError(
        f"Several files or sheets are called {stem!r}. If they are one person's, give --session-column folder. "
        "If not, give each person's another name."
    )
