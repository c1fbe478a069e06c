"""Who controls the text that a source gives, which decides how bad it is to run it."""

import re
from collections.abc import Iterator

from smellscan.core.finding import Level
from smellscan.dataflow.constants import constant
from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.tables import Flow


def level_of(program: Program, origin: Origin, path: Path, *, is_setting: bool) -> Level:
    """An error for someone else's text, a note for the user's own, a warning if that is open."""
    table = program.knowledge.load(Flow)
    if origin.kind == "environment":
        is_outside = re.search(table.outside_variables, _variable(program, origin, path))
        return Level.ERROR if is_outside else Level.NOTE
    if origin.kind == "command-line":
        return Level.WARNING if _may_be_remote_command(program, origin, table) else Level.NOTE
    if origin.kind == "file" and is_setting:
        return Level.NOTE
    return Level.WARNING if origin.kind == "parameter" else Level.ERROR


def _variable(program: Program, origin: Origin, path: Path) -> str:
    call = origin.scope.get(origin.id, v.Call)
    if call and call.args and not path:
        return str(constant(program, origin.scope, call.args[0]))
    return str(path[0][1]) if path else ""


def _may_be_remote_command(program: Program, origin: Origin, table: Flow) -> bool:
    """A chat bot declares its commands just as a terminal program does."""
    function = origin.scope
    if not function.get(origin.id, v.Param):
        return False
    return not any(
        name.partition(".")[0] in table.command_line_packages
        for decorator in function.header.decorators
        for name in _decorator_names(program, function.outer, decorator)
    )


def _decorator_names(program: Program, scope: Scope, decorator: Id) -> Iterator[str]:
    """Its own names and, for a method of a group, those of the decorators that made the group."""
    yield from dotted_names(program, scope, decorator)
    call = scope.get(decorator, v.Call)
    method = scope.get(call.func if call else decorator, v.Attr)
    for group in defined_scopes(reference_symbols(program, scope, method.base)) if method else ():
        for maker in group.header.decorators:
            yield from dotted_names(program, group.outer, maker)
