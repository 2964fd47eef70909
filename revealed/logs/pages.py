"""A shopping log's page column: page types as they are, or URLs turned into types by rules."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from revealed.logs.rows import Rows
from revealed.logs.spelling import one_spelling

MAX_PAGES = 100
OTHER = "other"
"""The type of a URL that no rule matches."""

_URL = re.compile(r"(?i)^(/|www\.)|://|^[\w.-]+\.[a-z]{2,}/|\.(html?|php|aspx?|jsp)\b|\?\w+=")
_USE_RULES = "use --page-rules FILE, a TOML file of page = 'regex' lines"


def read_rules(source: str | PathLike[str] | Mapping[str, str]) -> dict[str, str]:
    """Read and check page rules, from a TOML file or a mapping."""
    name = "page_rules" if isinstance(source, Mapping) else str(source)
    form = "Each line must be like cart = '/basket|/cart', with the pattern in single quotes."
    try:
        rules = source if isinstance(source, Mapping) else tomllib.loads(Path(source).read_text("utf-8-sig"))
    except OSError as error:
        raise ValueError(f"The page rules {name} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{name} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{name} is not valid TOML: {error}. {form}") from None
    if not rules:
        raise ValueError(f"{name} has no rules. {form}")
    for page, pattern in rules.items():
        # Between double quotes, TOML reads the word boundary \b as a backspace.
        if (
            not (isinstance(page, str) and page.strip() and isinstance(pattern, str) and pattern)
            or "\b" in pattern
        ):
            raise ValueError(f"{name}: the rule for {page!r} is not a page and a pattern. {form}")
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{name}: the rule for {page!r} is not a regular expression: {error}.") from None
    return dict(rules)


def are_urls(rows: Rows, cells: pd.Categorical) -> bool:
    """Whether most of the different values in the page column look like URLs, going by a sample."""
    names = cells.categories[np.flatnonzero(_counts(rows, cells))]
    sample = names[:: len(names) // 1000 + 1]
    return 2 * sum(bool(_URL.search(name[:500])) for name in sample) >= len(sample)


def page_types(rows: Rows, cells: pd.Categorical, rules: Mapping[str, str] | None) -> pd.Categorical:
    """Each row's page type, which is missing where ``cells`` is, or where no rule matches."""
    if rules is None:
        if are_urls(rows, cells):
            row = next(int(row) for row in np.flatnonzero(rows.kept) if _URL.search(cells[row]))
            problem = f"{cells[row][:80]!r} is a URL, not a page type"
            raise ValueError(f"{rows.place(row, 'page')}: {problem}. To give URLs types, {_USE_RULES}.")
        pages = one_spelling(cells, rows.kept)
    else:
        patterns = [re.compile(pattern, re.IGNORECASE) for pattern in rules.values()]
        first = [
            next((n for n, p in enumerate(patterns) if p.search(url)), -1)
            for url in cells.categories.tolist()
        ]
        pages = pd.Categorical.from_codes(np.array([*first, -1], dtype=np.int32)[cells.codes], list(rules))
    check_page_count(len(pages.categories))
    return pages


def with_other(
    rows: Rows, urls: pd.Categorical, pages: pd.Categorical
) -> tuple[pd.Categorical, dict[str, Any]]:
    """Give the views that no rule matched the type ``OTHER``. Also returns an account of them."""
    if unused := list(pages.categories[_counts(rows, pages) == 0]):
        rows.notes.append(f"No view was matched by the rule for: {', '.join(unused)}.")
    unmatched = (pages.codes < 0) & rows.kept
    views = pd.Series(np.bincount(urls.codes[unmatched], minlength=len(urls.categories)), urls.categories)
    views = views[views > 0]
    # A query can hold a token or an address, and this account goes into reports that are sent on.
    paths = views.groupby(views.index.str.replace(r"(?s)(?<=.)[?#].*", "", regex=True).str[:120]).sum()
    account = {"unmatched_views": int(views.sum()), "commonest_unmatched": paths.nlargest(5).to_dict()}
    if OTHER not in pages.categories:
        pages = pages.add_categories([OTHER])
    return pages.fillna(OTHER), account


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise ValueError(
            f"The log has {count:,} page types, and the limit is {MAX_PAGES}. To merge some, {_USE_RULES}."
        )


def _counts(rows: Rows, names: pd.Categorical) -> np.ndarray:
    return np.bincount(names.codes[rows.kept & (names.codes >= 0)], minlength=len(names.categories))
