"""The generated parts of the site: extensions of Python-Markdown and of Griffe."""

import inspect
import itertools
import pkgutil
from dataclasses import fields, is_dataclass

import griffe
import markdown
import typer

import revealed
from revealed.cli.main import app
from revealed.core.options import alternatives, choices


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
    """Yield a mkdocstrings directive for each public name."""
    sections = {"Functions": [], "Classes": [], "Figures": []}
    for name in sorted(revealed.__all__):
        item = getattr(revealed, name)
        title = "Classes" if inspect.isclass(item) else "Figures" if name.startswith("plot_") else "Functions"
        sections[title].append(f"::: {item.__module__}.{name}\n")
    for title, directives in sections.items():
        yield from (f"## {title}\n", *directives)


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
    """Shows the help of settings, which is not in the source's docstrings: ``takes`` adds it on import."""

    def on_function_instance(self, *, func, agent, **_):
        if func.name in revealed.__all__ and func.parent.is_module:
            function = pkgutil.resolve_name(func.path)
            _describe(func, inspect.getdoc(function), agent)
            for name, hint in inspect.get_annotations(function).items():
                if choices(hint):  # in place of the name of their alias
                    func.parameters[name].annotation = " | ".join(
                        inspect.formatannotation(kind).replace("NoneType", "None")
                        for kind in alternatives(hint)
                    )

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
