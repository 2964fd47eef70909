"""A shopping log's page column: page types as they are, or URLs turned into types by rules."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex
from numpy.typing import NDArray

from revealed.core.arrays import IntArray
from revealed.core.documents import read_toml
from revealed.logs.options import Rules
from revealed.logs.rows import Rows
from revealed.logs.spelling import renamed
from revealed.logs.urls import public_patterns, redacted

MAX_PAGES = 100
OTHER = "other"
"""The type of a URL that no rule matches."""

_URL = re.compile(r"(?i)^([a-z]+ )?/|^www\.|://|^[\w.-]+\.[a-z]{2,}/|\.(html?|php|aspx?|jsp)\b|\?\w+=")
_PRIVATE = re.compile(r"://|[?;&]\w+=|\w(@|%40)[\w-]+\.\w|^/.*/.*\d")
_BETWEEN_PAGES = r"\s*(?:-?>|→|[,;|])\s*|(?<=\d) (?=\d)"
_BETWEEN_URLS = r"(?:-?>|→|[,;|])\s*(?=/|http)"
_USE_RULES = (
    "use --page-rules FILE, a TOML file of page = 'regex' lines. `revealed pages LOG` writes a first one"
)
_RULE_SECONDS = 1.0, 5e-4
"""The processor time that a rule may take: to start with, and more for each URL. A sound one takes 2e-6."""


def read_rules(source: Rules) -> dict[str, str]:
    """Read and check page rules, from a TOML file or a mapping."""
    name = "page_rules" if isinstance(source, Mapping) else str(source)
    form = "Each line must be like cart = '/basket|/cart', with the pattern in single quotes."
    try:
        rules = source if isinstance(source, Mapping) else read_toml(Path(source))
    except OSError as error:
        raise ValueError(f"The page rules {name} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise ValueError(f"{error} {form}") from None
    if not rules:
        raise ValueError(f"{name} has no rules. {form}")
    for page, pattern in rules.items():
        # Between double quotes, TOML reads the word boundary \b as a backspace.
        if not all(isinstance(text, str) and text.strip() for text in (page, pattern)) or "\b" in pattern:
            raise ValueError(f"{name}: the rule for {page!r} is not a page and a pattern. {form}")
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{name}: the rule for {page!r} is not a regular expression: {error}.") from None
    return dict(rules)


def are_urls(names: pd.Index) -> bool:
    """Whether most of the different values in a page column look like URLs, going by a sample."""
    sample = names[:: len(names) // 1000 + 1]
    return 2 * sum(bool(_URL.search(name[:500])) for name in sample) >= len(sample)


def refuse_urls(rows: Rows, events: pd.DataFrame, pages: pd.Categorical) -> None:
    """A page's name goes into every output, so even one URL among ``pages`` that could hold a secret is refused."""
    telling = _URL if are_urls(pages.categories) else _PRIVATE
    for name in pages.categories:
        if telling.search(name[:500]):
            raise ValueError(
                f"{rows.place(events.index[pages == name].min(), 'page')}: {redacted(name)!r} is a URL, not a page "
                f"type. To give URLs types, {_USE_RULES}."
            )


def page_types(
    rows: Rows, events: pd.DataFrame, urls: pd.Categorical, rules: Mapping[str, str]
) -> pd.Categorical:
    """Give each of ``urls`` [event] its type, and add an account of those that no rule matches, fit to send on."""
    check_page_count(len(rules))
    first = first_matches(urls.categories.to_numpy(), rules)
    unmatched = first[urls.codes] < 0
    if unmatched.all() and not rows.schema.test:
        where = rows.place(events.index.min(), "page")
        raise ValueError(f"{where}: the URL matches none of the page rules, and nor does any other row.")
    if unused := [page for number, page in enumerate(rules) if number not in first]:
        rows.notes.append(f"No view was matched by the rule for: {', '.join(unused)}.")
    patterns = public_patterns(urls[unmatched], events["person"].array.codes[unmatched], depth=1)
    views = pd.Series(patterns[urls.codes[unmatched]]).value_counts()
    rows.findings |= {"unmatched_views": int(views.sum()), "commonest_unmatched": views.head().to_dict()}
    return renamed(urls, np.array([*rules, OTHER], object)[first].tolist())


def first_matches(urls: NDArray[Any], rules: Mapping[str, str]) -> IntArray:
    """The number of the first rule that matches each of ``urls``, or -1.

    Unlike ``re``, ``regex`` can be stopped when it backtracks for ever.
    """
    first, (allowed, for_each) = np.full(len(urls), -1), _RULE_SECONDS
    for rule, (page, pattern) in enumerate(rules.items()):
        search, start = regex.compile(pattern, regex.IGNORECASE).search, time.process_time()
        try:
            for tried, url in enumerate(np.flatnonzero(first < 0).tolist()):
                if search(urls[url], timeout=allowed):
                    first[url] = rule
                if tried % 8 == 0 and time.process_time() - start > allowed + for_each * tried:
                    raise TimeoutError
        except TimeoutError:
            raise ValueError(
                f"The page rule for {page!r} takes too long to match. Remove any repeat inside a repeat, as in (a+)+."
            ) from None
    return first


def refuse_whole_paths(rows: Rows, events: pd.DataFrame, pages: pd.Categorical) -> None:
    """Refuse ``pages`` [event] that list a session's pages, as they do if nearly every session has one row.

    A breadcrumb such as Men > Shoes is one page, but it never comes back to a name.
    """
    names, lists, returns = pages.categories[:2000], [], False
    for name in names:
        parts = re.split(_BETWEEN_URLS if _URL.search(name[:500]) else _BETWEEN_PAGES, name)
        if len(parts) > 1 and all(parts):
            lists.append(name)
            returns |= len(set(parts)) < len(parts) > 2
    if 2 * len(lists) >= len(names):
        lone = (events["first"].cumsum().value_counts() == 1).mean()
        if lone > 0.9 or returns:
            problem = "is a whole path in one cell. Split it, so that the log has one row for each view"
            rows.refuse(events.index[pages.isin(lists)], "page", problem)


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise ValueError(
            f"The log has {count:,} page types, and the limit is {MAX_PAGES}. To merge some, {_USE_RULES}."
        )
