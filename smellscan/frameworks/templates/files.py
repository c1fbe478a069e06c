"""A project's template files, each read once."""

from smellscan.frameworks.templates import django_syntax
from smellscan.frameworks.templates.model import DJANGO, JINJA, Template, Text
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


def text_of(program: Program, path: str) -> Text:
    """The source of a file; empty if it cannot be read."""
    return Text(path, program.project.read(path) or b"")


@query(on_cycle=None)
def template_at(program: Program, path: str, language: str) -> Template | None:
    """The outline of one of the project's files; None if it cannot be had."""
    if path.startswith("/") or program.project.read(path) is None:
        return None
    if language == DJANGO:
        return django_syntax.outline(text_of(program, path))
    if language == JINJA:
        from smellscan.frameworks.templates import jinja_syntax

        return jinja_syntax.outline(text_of(program, path))
    return None
