"""A log's commonest URL patterns, and first page rules made from them. Neither holds anything personal."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from revealed.logs.events import ShoppingLog
from revealed.logs.pages import OTHER, are_urls, first_matches
from revealed.logs.urls import LEAST_PEOPLE, public_patterns

MAX_RULES = 25
_FEW = 3
"""More pages than this side by side, such as products, are one type."""
_FUNNEL = re.compile(
    r"(?i)cart|basket|checkout|pay|order|thank|complete|confirm|success|search|log.?in|sign.?(in|up)"
)
"""These keep a type of their own, however few their views or many their neighbours."""
_LANGUAGE = re.compile(
    r"(?i)^/(en|de|fr|es|it|nl|pt|pl|sv|da|fi|ja|zh|ko|ru|tr|us|uk|[a-z]{2}[-_][a-z]{2})(?=/|$)"
)


@dataclass(frozen=True, eq=False)
class Starter:
    rules: Mapping[str, str]
    patterns: pd.DataFrame
    """``pattern, views, people, page``, commonest first; ``page`` is the type that most of its views get."""
    pages: pd.DataFrame
    """``page, views, people`` under the rules."""

    def write(self, path: Path) -> None:
        """Write the rules as TOML."""
        lines = [
            "# Page rules: page = 'regular expression'. The first rule that matches a URL gives its type.",
            "# Rename, merge and add rules as you see fit. To merge two, join their expressions with |.",
        ]
        for page, pattern in self.rules.items():
            key, value = (json.dumps(text, ensure_ascii=False) for text in (page, pattern))
            key = page if re.fullmatch(r"[A-Za-z0-9_-]+", page) else key
            value = f"'{pattern}'" if re.fullmatch(r"[^'\n]*", pattern) else value
            lines.append(f"{key} = {value}")
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def starter_rules(log: ShoppingLog, given: Mapping[str, str]) -> Starter:
    """Add rules to those ``given``, for the URLs that they leave. ``log`` was read with any page rules."""
    urls = pd.Categorical(log.detail("url")).remove_unused_categories()
    if not are_urls(urls.categories):
        raise ValueError(
            "The log's pages are not URLs, so it needs no rules. Name a column of URLs with --page-column."
        )
    person = log.table["person"].array.codes
    views = pd.DataFrame({"pattern": public_patterns(urls, person)[urls.codes], "person": person})
    left = first_matches(urls.categories.to_numpy(), given)[urls.codes] < 0
    rules, languages = dict(given), any(map(_LANGUAGE.match, views["pattern"].unique()))
    syntax = _syntax(urls.categories, languages)
    for pattern in _types(views["pattern"][left].value_counts()):
        name = _name(pattern)
        while name in rules or name == OTHER:
            name += " too"
        rules[name] = _expression(pattern, *syntax)
    for _ in range(2):  # a type that few people view is dropped, and its views go to later rules
        first = first_matches(urls.categories.to_numpy(), rules)
        views["page"] = np.array([*rules, OTHER], dtype=object)[first][urls.codes]
        pages = _tally(views, "page")
        common = {*given, *pages["page"][pages["people"] >= LEAST_PEOPLE]}
        rules = {page: pattern for page, pattern in rules.items() if page in common}
    if not rules:
        raise ValueError(
            f"No URL pattern is shared by {LEAST_PEOPLE} people, so none can be shown. Give a longer log."
        )
    commonest = views[["pattern", "page"]].value_counts().reset_index().drop_duplicates("pattern")
    return Starter(rules, _tally(views, "pattern").merge(commonest[["pattern", "page"]]), pages)


def _tally(views: pd.DataFrame, by: str) -> pd.DataFrame:
    counts = views.groupby(by)["person"].agg(views="size", people="nunique")
    return counts.sort_values("views", ascending=False, kind="stable").reset_index()


def _types(views: pd.Series) -> list[tuple[str, ...]]:
    """The patterns that get a rule, most specific first. A final ** stands for any depth."""
    counts: Counter[tuple[str, ...]] = Counter()
    for pattern, count in views.items():
        counts[tuple(_LANGUAGE.sub("", pattern).lower().rstrip("/").split("/")[1:])] += count
    families = {path: (*path[:1], "*" if len(path) == 2 else "**") for path in counts if len(path) > 1}
    sizes = Counter(families.values())
    crowded = {family for path, family in families.items() if "*" in path[1:] or sizes[family] > _FEW}
    types: Counter[tuple[str, ...]] = Counter()
    for path, count in counts.items():
        merged = families.get(path) in crowded and not _is_funnel(path)
        types[families[path] if merged else path] += count
    named = [path for path in types if not path or set(path) - {"*", "**"}]
    chosen = sorted(named, key=lambda path: (not _is_funnel(path), -types[path]))[:MAX_RULES]
    return sorted(chosen, key=lambda path: (bool({"*", "**"} & {*path}), -types[path]))


def _is_funnel(path: tuple[str, ...]) -> bool:
    return bool(path and _FUNNEL.search(path[-1])) and len(re.split(r"[-_+ ]|%20", path[-1])) < 3


def _name(path: tuple[str, ...]) -> str:
    words = [re.sub(r"[-_+ ]+", " ", unquote(part).partition(".")[0]) for part in path if "*" not in part]
    depth = {"*": " page", "**": " subpage"}.get(path[-1], "") if path else ""
    return (words[-1] if words else "home") + depth


def _syntax(urls: pd.Index, languages: bool) -> tuple[str, str, str]:
    """What starts a regular expression, parts its path and ends it, no longer than this log's URLs need."""
    if urls.str.match(r"/").all():
        start = "^"
    else:
        whole = urls.str.match(r"\w+://|\(not set\)").all()
        start = r"^\w+://[^/]+" if whole else r"^(\w+ )?(\w+://[^/]+|[\w-]+\.[\w.:-]+)?"
    start += "(/[a-z]{2}([-_][a-z]{2})?)?" if languages else ""
    if urls.str.contains("#!?/").any():  # a single-page site's routes
        return start, "(/?#!?)?/", "/?(#!?/?)?([?; ]|$)"
    return start, "/", "/?([?#; ]|$)"


def _expression(path: tuple[str, ...], start: str, slash: str, end: str) -> str:
    wild = {"*": "[^/?#]+", "**": "[^/?#]+/[^?#]+"}
    parts = (wild.get(part) or re.sub(r"[.+]", r"\\\g<0>", part) for part in path)
    return start + "".join(slash + part for part in parts) + end
