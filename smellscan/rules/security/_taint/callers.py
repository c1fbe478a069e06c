"""Who can choose the text of a public function's parameter."""

from pathlib import PurePosixPath

from smellscan.dataflow.sinks import Language, Sql
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.frameworks.audience import is_library
from smellscan.program.calls.callgraph import dotted_names, shipped_callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Function
from smellscan.rules.security._taint.calls import is_distinctive
from smellscan.rules.security._taint.control import Spared, breaks_on_honest_text
from smellscan.rules.security._taint.model import Origin, Splice

# Their decorators wrap a function, and tell nobody of it.
_WRAPPING = ("builtins.", "functools.", "abc.", "typing.", "contextlib.")


def why_trusted(
    program: Program,
    table: Language,
    origin: Origin,
    path: Path,
    splice: Splice,
    *,
    is_called: bool,
) -> Spared | None:
    """Why no caller that is out of sight is likely to give a parameter harmful text."""
    function = origin.scope
    if not is_called and _is_handed_over(program, function):
        return None
    is_named = is_called or _is_called_by_name(program, function)
    if is_library(program, function.module):
        # Any method is called `get` or `list`, so only a rarer name stands for a call.
        is_inner = is_called or (is_named and is_distinctive(function.name))
        is_offered = "." not in function.module.name or is_exported(program, function)
        is_open = splice.is_quoted_value or is_offered or not is_inner
        return None if is_open else Spared.CHOSEN_BY_CALLERS
    if not is_named:
        # Quotes that are written by hand will break on the first caller's honest text too.
        return None if splice.is_quoted_value else Spared.NEVER_CALLED
    is_fragile = splice.is_quoted_value or breaks_on_honest_text(program, table, origin, splice)
    can_bind = isinstance(table, Sql) and splice.is_value
    is_open = (is_fragile or can_bind) and not _is_given_constants(program, origin, path)
    return None if is_open else Spared.CHOSEN_BY_CALLERS


def is_exported(program: Program, function: Scope) -> bool:
    """Whether a package above a function offers it, or its class, to other projects."""
    name = function.qualname.partition(".")[0]
    paths = (str(folder / "__init__.py") for folder in PurePosixPath(function.module.path).parents)
    packages = filter(None, map(program.project.module, paths))
    return any(name in package.scope.body.bindings for package in packages)


@query(on_cycle=False)
def _is_handed_over(program: Program, function: Scope) -> bool:
    """Whether a function is registered or passed as a callback, for a framework to call."""
    return any(
        not any(name.startswith(_WRAPPING) for name in dotted_names(program, function.outer, one))
        for one in function.header.decorators
    ) or any(
        type(atom) is Function and function in atom.scopes
        for scope in program.project.scopes_with("use:" + function.name)
        if not scope.module.is_test
        for holder in scope.values
        if isinstance(holder, (v.Call, v.Keyword, v.Display, v.DictDisplay))
        for given in _held_by(holder)
        if scope.last_name(given) == function.name
        for atom in plain_type_of(program, scope, given)
    )


def _held_by(holder: v.Call | v.Keyword | v.Display | v.DictDisplay) -> list[int]:
    if isinstance(holder, v.Call):
        return holder.args
    return [holder.value] if isinstance(holder, v.Keyword) else holder.items


def _is_called_by_name(program: Program, function: Scope) -> bool:
    """Whether shipped code has a call that is spelled like a method, and may be of it."""
    if not function.owner:
        return False
    name = function.outer.name if function.name in ("__init__", "__call__") else function.name
    return any(not user.module.is_test for user in program.project.scopes_with("call:" + name))


def _is_given_constants(program: Program, origin: Origin, path: Path) -> bool:
    def is_settled(source: Source) -> bool:
        scope, value = source.scope, source.scope.values[source.id]
        is_passed_on = type(value) is v.Param and bool(shipped_callers(program, scope))
        return is_passed_on or type(value) is v.Const or scope.module.is_test

    flows = Flows(program)
    found = origins(flows, origin.scope, origin.id, path, into_callers=True, needs=is_settled)
    return found.is_complete
