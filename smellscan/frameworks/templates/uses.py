"""The routes that templates name."""

from collections.abc import Iterable

from smellscan.frameworks.templates.engines import engines_holding
from smellscan.frameworks.templates.files import template_at, text_of
from smellscan.frameworks.templates.model import DJANGO, JINJA
from smellscan.frameworks.wiring import RouteUse
from smellscan.program.program import Program


def route_uses(program: Program, path: str) -> Iterable[RouteUse]:
    """Each `{% url %}` and `url_for(...)` with a constant name, in a file of an application."""
    languages = {engine.language for engine, _ in engines_holding(program, path) if engine.is_web}
    if languages == {DJANGO}:
        template = template_at(program, path, DJANGO)
        return template.routes if template else ()
    if languages == {JINJA} and b"url_for" in (program.project.read(path) or b""):
        from smellscan.frameworks.templates import jinja_syntax

        return jinja_syntax.routes(text_of(program, path))
    return ()
