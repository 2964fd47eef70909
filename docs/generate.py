"""The generated parts of the site: extensions of Python-Markdown and of Griffe."""

import inspect
import itertools
import re
from dataclasses import fields, is_dataclass

import griffe
import markdown
import typer

import revealed
from revealed.cli.main import app
from revealed.core.options import alternatives


class ReferencePages(markdown.Extension):
    """Replaces each ``<!-- generated: NAME -->`` line with that reference."""

    def extendMarkdown(self, md):
        md.preprocessors.register(_Filler(md), "reference_pages", 100)


class _Filler(markdown.preprocessors.Preprocessor):
    def run(self, lines):
        writers = {
            "<!-- generated: python -->": python_reference,
            "<!-- generated: commands -->": command_reference,
        }
        return "\n".join("\n".join(writers[line]()) if line in writers else line for line in lines).split(
            "\n"
        )


def python_reference():
    """Yield each public function as ``help()`` has it, and a mkdocstrings directive for each public class."""
    sections = {"Functions": [], "Classes": [], "Figures": []}
    for name in sorted(revealed.__all__):
        if inspect.isclass(item := getattr(revealed, name)):
            sections["Classes"].append(f"::: {item.__module__}.{name}\n")
        else:
            sections["Figures" if name.startswith("plot_") else "Functions"] += _function(name, item)
    for title, lines in sections.items():
        yield from (f"## {title}\n", *lines)


def _function(name, function):
    """Options are added to a signature on import, where Griffe does not see them."""
    signature = inspect.signature(function)
    parts = griffe.Docstring(inspect.getdoc(function).replace("``", "`")).parse("google", warnings=False)
    positional = [each.name for each in signature.parameters.values() if each.kind != each.KEYWORD_ONLY]
    keywords = ["*", "…"] * (len(positional) < len(signature.parameters))
    yield f"### {name}\n\n`{name}({', '.join(positional + keywords)}) -> {_type(signature.return_annotation)}`\n"
    described = {
        each.name: each.description for part in parts if part.kind == "parameters" for each in part.value
    }
    yield from (f"{part.value}\n" for part in parts if part.kind == "text")
    for each in signature.parameters.values():
        default = (
            ""
            if each.default is each.empty
            else f" = {getattr(each.default, '__name__', repr(each.default))}"
        )
        yield f"- **{each.name}** `{_type(each.annotation)}{default}` {' '.join(described.get(each.name, '').split())}"
    yield from (
        f"\nReturns: {each.description}" for part in parts if part.kind == "returns" for each in part.value
    )
    yield ""


def _type(annotation):
    """Return an annotation without the names of modules."""
    text = " | ".join(
        kind if isinstance(kind, str) else inspect.formatannotation(kind) for kind in alternatives(annotation)
    )
    return re.sub(r"\b(?:[a-z_]\w*\.)+(?=[A-Za-z])", "", text).replace("NoneType", "None")


def command_reference(command=None, name="revealed"):
    """Yield, for each command, its description and a table of each group of its options."""
    command = command or typer.main.get_command(app)
    if hasattr(command, "list_commands"):
        for word in command.list_commands(None):
            yield from command_reference(command.get_command(None, word), f"{name} {word}")
        return
    command = command.load()
    yield f"## {name}\n\n{command.help}\n"
    for panel, options in itertools.groupby(sorted(command.params, key=_panel), _panel):
        yield f"| {panel or 'Option'} | Meaning | Default |\n|---|---|---|"
        yield from map(_row, options)
        yield ""


def _panel(option):
    return option.rich_help_panel or ""


def _row(option):
    flag = option.opts[0] if option.opts[0].startswith("-") else ""
    values = (option.metavar or "").split(" | ")
    usage = f"`{flag}`" if len(values) > 1 else f"`{f'{flag} {values[0]}'.strip()}`"
    listed = f" Takes {', '.join(f'`{choice}`' for choice in values)}." if len(values) > 1 else ""
    unset = option.default is None or option.default is False or option.default == ()
    default = "required" if option.required else "" if unset else f"`{option.default}`"
    return f"| {usage} | {option.help.replace('|', '&#124;').replace('<', '&lt;')}{listed} | {default} |"


class OptionHelp(griffe.Extension):
    """Shows the help of settings, which is in their declarations and not in docstrings."""

    def on_class_members(self, *, cls, agent, **_):
        if cls.name in revealed.__all__ and is_dataclass(kind := getattr(revealed, cls.name)):
            for field in fields(kind):
                if field.name in cls.members and "help" in field.metadata:
                    _describe(cls[field.name], field.metadata["help"], agent)
                    cls[field.name].value = repr(field.default)


def _describe(item, text, agent):
    item.docstring = griffe.Docstring(
        text or "", parent=item, parser=agent.docstring_parser, parser_options=agent.docstring_options
    )
