"""The person and the session that a file's name gives, where a log is one file for each (docs/logs.md, "Files")."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

from revealed.logs.columns import Schema
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import column_key

_PERSON = re.compile(r"(?i)(?<![a-z\d])(sub-[a-z\d]+|(sub|subj|subject|participant|pp?)[-_ ]?\d+)")
_ONLY_S = r"(?i)\D*?(?<![a-z])(s[-_ ]?\d+)\D*"
"""s01 is a subject if the name has no other number, and may be a session if it has."""
_RUN = re.compile(
    r"(?i)(?<![a-z])(?:ses-[a-z\d]+|(?:ses|sess|session|run|block|day|visit)[-_ ]?\d+)"
    r"|20\d\d[-_](?:\d\d|[a-z]{3})[-_]\d\d(?:[-_ T]\d\d[h:.-]?\d\d[\d.-]*)?"
)
_MAYBE_PEOPLE = re.compile(r"user|visitor|customer|client|subj|particip|person|worker|player|prolific|^.?id$")
_GROUP = re.compile(r"patients?|hc|(group|grp|cohort)([a-z]|\d+)")
"""Nobody is in two groups."""
_MAYBE_GROUP = re.compile(
    _GROUP.pattern
    + r"|controls?|ctrl|ctl|cases?|clinical|treatment|treated|experimental|intervention|young(er)?|older|elderly"
    r"|child(ren)?|adults?|(fe)?males?|(wo)?men|site([a-z]|\d+)"
    r"|healthy|adhd|asd|autism|autistic|mdd|depressed|ocd|ptsd|gad|bpd|bipolar|scz|sz|schizophrenia|pd|mci|td"
)
"""These name a group, but may also name a condition."""
_OCCASION = re.compile(
    r"(pre|post|re)?(test)?|before|after|baseline|followup|follow|up|practice|training|main|first|second|\d+"
    r"|(s|t|v|w|time|wave|week|part|phase|round)\d+|session[a-z]"
)
_NUMBERED = r"(?i)(?<![a-z])(group|grp|cohort|site|session|time|wave|week|part|phase|round)[-_ ](?=\d|[a-z](?![a-z\d]))"
_WORD = re.compile(r"[^\W_]+")


class Name(NamedTuple):
    """A file's name and its folder's. A workbook with several sheets is their folder."""

    folder: str
    stem: str
    path: str
    """From the first folder in which the log's paths differ."""
    within_folder: str

    @property
    def run(self) -> str:
        """The parts that name a run, a session or a date."""
        return "_".join(_RUN.findall(self.stem))

    @property
    def parts(self) -> list[str]:
        """The rest of the stem, cut after each separator."""
        return re.findall(r"[^-_ .]+[-_ .]*", _RUN.sub("", self.stem))

    def start(self, parts: int | None = None) -> str:
        return "".join(self.parts[:parts]).strip("-_ .")

    @property
    def person(self) -> str:
        """The part that is marked as a person's number, as in ``sub-01_run-2``; or ''."""
        match = _PERSON.search(self.stem) or _PERSON.fullmatch(self.folder)
        match = match or re.fullmatch(_ONLY_S, self.start()) or re.fullmatch(r"(?i)(s\d+)", self.folder)
        return match[1] if match else ""


def sheet_names(sheets: Sequence[Sheet], of_files: bool = False) -> list[Name]:
    """The name of each sheet, or else that of its file."""
    paths = [sheet.path.absolute() for sheet in sheets]
    shared, sizes, names = _shared_start(path.parent.parts for path in paths), Counter(paths), []
    for sheet, path in zip(sheets, paths, strict=True):
        own = [Path(re.sub(r"(?i)\.gz$", "", path.name)).stem]
        if sizes[path] > 1 and not of_files:
            own.append(sheet.title)
        *_, folder, stem = path.parent.name, *own
        names.append(Name(folder, stem, "/".join([*path.parent.parts[shared:], *own]), "/".join(own[::-1])))
    return names


def add_named_columns(sheets: list[Sheet], schema: Schema, several: bool) -> None:
    """Add the columns ``file`` and ``folder`` if options name them, and a person and a session if none has any.

    ``several`` says whether more than one sheet was given, even if the others are left out.
    """
    files, names, options = sheet_names(sheets, of_files=True), sheet_names(sheets), schema.options
    fitted = schema.fitted if schema.trials else None
    header = {column_key(name) for sheet in sheets for name in sheet.header}
    offered = {"file": [file.stem for file in files], "folder": [file.folder for file in files]}
    columns = {}
    for role in ("session", "person"):
        if (asked := column_key(options.columns().get(role, ""))) in offered.keys() - header:
            as_they_are = role == "session" or "page" in schema.names
            columns[asked] = offered[asked] if as_they_are else _told_apart(files, offered[asked], schema)

    taken, settled = {}, schema.roles(header) | options.columns()
    people, runs = [name.person for name in names], [name.run for name in names]
    if "person" not in settled and not any(map(_MAYBE_PEOPLE.search, header)):
        if fitted is not None:
            people = _fitted_people(names, set(fitted["person"]))
        elif schema.trials and several and not all(people):
            people = _unmarked_people(names)
        if all(people):
            taken["person"] = people = _told_apart(names, people, schema)
    if "session" not in settled:
        earlier = set(() if fitted is None else fitted["session"])
        readings = [name.stem for name in names], [name.folder for name in names]
        if taken and (known := list(filter(earlier.intersection, readings))):
            taken["session"] = known[0]
        elif taken and (any(runs) or len(set(people)) < len(people)):
            taken["session"] = _sessions(names, people)
        elif schema.trials and all(people + runs):
            taken["session"] = runs

    for number, sheet in enumerate(sheets):
        sheet.named = {name: cells[number] for name, cells in (columns | taken).items()}
    if taken:
        sheets[0].notes += (f"The files' names give the {' and the '.join(taken)}.",)


def file_groups(sheets: Sequence[Sheet], doubtful: bool) -> list[frozenset[str]]:
    """The words that name a group in each sheet's path, with those that may do so if ``doubtful``."""
    is_group = (_MAYBE_GROUP if doubtful else _GROUP).fullmatch
    return [frozenset(filter(is_group, _words(name.path.lower()))) for name in sheet_names(sheets)]


def _words(path: str) -> list[str]:
    """The words of a path, but for a run or a task. ``group_A`` is one word, and so is ``week_2``."""
    return _WORD.findall(re.sub(_NUMBERED, r"\1", re.sub(r"(?i)_task-[a-z\d]+", "", _RUN.sub("", path))))


def _shared_start(sequences: Iterable[Sequence[str]]) -> int:
    """How many first items all the ``sequences`` share."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip_longest(*sequences))))


def _told_apart(names: Sequence[Name], people: list[str], schema: Schema) -> list[str]:
    """``people``, each with their group in front if two groups use one id, as control_P01 and patient_P01 do.

    Other words that differ between a person's files name the session if they follow the id, as in P01_easy.
    """
    files = defaultdict(list)
    for name, person in zip(names, people, strict=True):
        files[person].append(name.path)
    groups: set[str] = set()
    for person, paths in files.items():
        words, own = [_words(path.lower()) for path in paths], _WORD.findall(person.lower())
        shared = set(words[0]).intersection(*words)
        differing = {word for each in words for word in set(each) - shared if not _OCCASION.fullmatch(word)}
        leading = {word for each in words for word in each[: min(map((each + own).index, own), default=0)]}
        telling = {word for word in differing if word in leading or _MAYBE_GROUP.fullmatch(word)}
        if any(map(_GROUP.fullmatch, telling)):
            groups |= telling.union(*map(differing.intersection, filter(telling.isdisjoint, words)))
        elif telling and schema.options.session_column not in ("file", "folder"):
            raise ValueError(
                f"Several files or sheets are called {person!r} ({', '.join(paths[:4])}), and could be one "
                "person's or several people's. If one person's, give --session-column file, or --session-column "
                "folder. If not, give --person-column file, or name them as in sub-A01_run-2 and sub-B01_run-2."
            )
    marks = ([word for word in dict.fromkeys(_words(name.path)) if word.lower() in groups] for name in names)
    return [
        "_".join([*(word for word in each if word not in _WORD.findall(person)), person])
        for each, person in zip(marks, people, strict=True)
    ]


def _unmarked_people(names: Sequence[Name]) -> list[str]:
    """Whose each file is, going by the parts of the names that differ."""
    whole, folders = [name.start() for name in names], [name.folder for name in names]
    if not all(whole) or (len(set(whole)) == 1 < len(set(folders)) and not all(map(_RUN.fullmatch, folders))):
        return folders
    cut = _shared_start(name.parts for name in names) + 1
    heads, tails = [name.start(cut) for name in names], {tuple(name.parts[cut:]) for name in names}
    if len(set(whole)) in (len(set(heads)), len(tails)):
        return whole
    if len(set(heads)) >= len(tails) and all(re.search(r"\d", head) for head in heads):
        return heads  # as in 101_pre, 101_post, 102_pre
    raise ValueError(
        f"Several files' names start with {Counter(heads).most_common()[0][0]!r}, which could be a person or a "
        "group. If each file is another person's, give --person-column file. Otherwise name the files as in "
        "sub-01_run-2."
    )


def _fitted_people(names: Sequence[Name], fitted: Collection[str]) -> list[str]:
    """The reading of a test log's names that gives most of the fitted log's people."""

    def in_group(name: Name, person: str) -> str:
        """The id with a group in front, if the fitted log has it so."""
        marked = (f"{word}_{person}" for word in _words(f"{name.path}/{name.folder}"))
        return next((each for each in marked if each in fitted), person)

    readings = [[name.person or name.start() for name in names], [name.folder for name in names]]
    readings += [[name.start(parts) for name in names] for parts in (None, 1, 2, 3)]
    readings += [list(map(in_group, names, people)) for people in readings]
    return max(readings, key=lambda people: sum(person in fitted for person in people))


def _sessions(names: Sequence[Name], people: Sequence[str]) -> list[str]:
    """The shortest names that tell each person's files apart."""

    def choices(name: Name) -> list[str]:
        folder = name.folder if _RUN.fullmatch(name.folder) else ""
        return [name.run, name.stem, folder, folder and f"{folder}_{name.run or name.stem}"]

    for sessions in zip(*map(choices, names), strict=True):
        if all(sessions) and len(set(zip(people, sessions, strict=True))) == len(names):
            return list(sessions)
    raise ValueError(
        f"Several files or sheets are called {Counter(name.stem for name in names).most_common()[0][0]!r}. If they "
        "are one person's, give --session-column folder. If not, give each person's another name."
    )
