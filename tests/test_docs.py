"""The examples in the README and the manual run, a page's blocks in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

import revealed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(language in {"python", "bash"} for language, _ in blocks(page))],
    ids=lambda page: page.name,
)
def test_examples_run(page, cli, least_effort, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if file := re.match(r"# (\w+\.(?:toml|py))\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "bash":
            for line in code.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["revealed"]:
                    result = cli(*words[1:])
                    assert result.code == 0, f"{line}\n{result.err}"


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_every_page_is_in_the_site_and_in_an_index():
    docs, site = ROOT / "docs", (ROOT / "mkdocs.yml").read_text(encoding="utf-8")
    assert {docs / name for name in re.findall(r"[\w/-]+\.md", site)} == set(PAGES[1:])
    for index in (docs / "index.md", docs / "results" / "README.md"):
        listed = index.read_text(encoding="utf-8")
        others = sorted(set(index.parent.glob("*.md")) - {index})
        assert [page.name for page in others if f"({page.name})" not in listed] == []


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in revealed.__all__ if not re.search(rf"`{name}\b", page)] == []
    assert all(getattr(revealed, name) for name in revealed.__all__)


def test_a_fit_and_its_figure_show_in_a_notebook():
    fit = revealed.fit_shopping(revealed.simulate_shopping(people=3).log, method="grid")
    assert revealed.plot_weights(fit)._repr_png_().startswith(b"\x89PNG")
    assert all(f"<th>{page}</th>" in fit._repr_html_() for page in fit.weights.columns)
