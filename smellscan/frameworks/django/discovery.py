"""Django's plug-ins import a module of a name of their own choosing from every application."""

import sys
from posixpath import dirname, join

from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.module import Module

_DISCOVER_NO_MORE = frozenset({"django", "rest_framework", "ninja", "pydantic"})
_MARKS_OF_APP = ("apps.py", "models.py", "models/__init__.py")


def may_be_discovered(program: Program, module: Module) -> bool:
    """Whether a module of an application decorates with, derives from or calls some library."""
    project, top = program.project, module.scope
    folder = dirname(dirname(module.path) if module.is_package else module.path)
    if not any(project.module(join(folder, mark)) for mark in _MARKS_OF_APP):
        return False
    uses = [use for header in top.body.definitions for use in (*header.decorators, *header.bases)]
    uses += [statement.operands[0] for statement in top.body.statements if statement.kind == "expr"]
    for use in uses:
        while inner := top.get(use, v.Call) or top.get(use, v.Attr):
            use = top.origin(inner.func if isinstance(inner, v.Call) else inner.base)
        source = top.get(top.origin(use), v.Imported)
        package = source.module.partition(".")[0] if source and not source.level else ""
        is_known = package in _DISCOVER_NO_MORE or package in sys.stdlib_module_names
        if package and not is_known and not project.layout.anywhere(package):
            return True
    return False
