"""Whether a use stands in for another, which an older or newer version lacks."""

from smellscan.dataflow.conditions.atoms import statement_at
from smellscan.dataflow.conditions.environment import (
    MISSING_NAME,
    Use,
    concerned,
    imports_in,
    is_found,
    packages_of,
    tried_values,
)
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.exceptions import BROAD, exception_classes
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable, files_of, imported_module
from smellscan.program.names.resolution import imported_symbols, module_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of

_MISMATCH = frozenset({"AttributeError", "TypeError"})


def is_fallback(program: Program, scope: Scope, item: v.Value, use: Use | None = None) -> bool:
    """In a handler for a missing name, or after a tried import of one: another version's way."""
    use = use or (scope, item)
    for inner, place in scope.outwards(item, through_functions=True):
        for context in inner.contexts(place):
            if context.kind in (Within.TRY, Within.TRY_ELSE) and _follows_failed_import(
                program, inner, context.statement, place, use
            ):
                return True
            if context.kind is not Within.HANDLER:
                continue
            names = {cls.name for cls in exception_classes(program, inner, context.value)}
            tried = inner.body.statements[context.statement].parent
            if names and names <= MISSING_NAME | _MISMATCH:
                if names & MISSING_NAME or _is_another_way(
                    program, inner, tried_values(inner, tried), *use
                ):
                    return True
            elif names & (BROAD | _MISMATCH) and _mirrors(program, inner, tried, place, use):
                return True
    return False


def is_default_of_probe(program: Program, scope: Scope, value_id: Id, use: Use) -> bool:
    """Whether a value is what `getattr` gives where the library of a use lacks a name."""
    return any(
        "builtins.getattr" in dotted_names(program, scope, call.func)
        and not concerned(program, *use).isdisjoint(packages_of(program, scope, call.args[0]))
        for _, call in scope.calls()
        if call.args[2:] == [value_id]
    )


def _follows_failed_import(
    program: Program, holder: Scope, tried: int, place: v.Value, use: Use
) -> bool:
    """Whether a `try` first imports a name that this version of a use's library lacks."""
    statements = holder.body.statements
    caught = (
        cls.name
        for clause in holder.block(tried, "clauses")
        for cls in exception_classes(program, holder, statements[clause].operands[0])
    )
    return any(
        imported.line < place.line
        and not imported.level
        and imported.module.partition(".")[0] in concerned(program, *use)
        and not (
            imported_module(program, holder.module, imported)
            and is_found(imported_symbols(program, holder.module, imported))
        )
        for imported in imports_in(holder, tried)
    ) and not (MISSING_NAME | BROAD).isdisjoint(caught)


def _mirrors(program: Program, holder: Scope, tried: int, place: v.Value, use: Use) -> bool:
    """Whether a broad handler gets the result that its `try` wanted, by another name.

    Such a handler is mostly for other failures, so nothing less shows a fallback.
    """
    scope, item = use
    if type(item) is v.Imported:
        packages = {imported.module.partition(".")[0] for imported in imports_in(holder, tried)}
        return not item.level and item.module.partition(".")[0] in packages
    destination = _destination(holder, place)
    if type(item) is not v.Attr or not destination:
        return False
    is_of_module = Importable in map(type, type_of(program, scope, item.base))
    return any(
        attempt.name != item.name
        and holder.source(attempt.base) == scope.source(item.base)
        and _destination(holder, attempt) == destination
        and (is_of_module or _arguments(holder, attempt) == _arguments(scope, item))
        for _, attempt in holder.each(tried_values(holder, tried), v.Attr)
    ) and bool(concerned(program, scope, item))


def _destination(scope: Scope, item: v.Value) -> list[str]:
    """Where the result of a value's statement goes: to the caller, to targets, or nowhere."""
    statement = scope.body.statements[statement_at(scope, item)]
    if statement.kind not in ("assign", "annassign", "augassign"):
        return ["return"] if statement.kind == "return" else []
    targets = scope.each(statement.operands[1:], v.Value)
    return [target.name if type(target) is v.Bound else scope.path(at) for at, target in targets]


def _arguments(scope: Scope, read: v.Attr) -> list[str] | None:
    """What is passed to it by position, as that is written; None if it is not called."""
    calls = (call for _, call in scope.calls() if scope.values[call.func] is read)
    return next((list(map(scope.source, call.args)) for call in calls), None)


def _is_another_way(
    program: Program, holder: Scope, tried: range, scope: Scope, item: v.Value
) -> bool:
    """Whether a use in a handler is of the object or the library that its `try` failed with."""
    path = scope.path(item.base) if type(item) is v.Attr else ""
    if type(item) is v.Attr and path:
        paths = set(map(holder.path, tried))
        if f"{path}.{item.name}" in paths:
            return False
        # The members of `self` are the same everywhere, unless a library gives it some.
        if path in paths and not scope.method_of_self(item.base):
            return True
    return any(
        _stands_in_for(program, holder, attempt, scope, item)
        for attempt in (holder.values[each] for each in tried)
        if isinstance(attempt, (v.Attr, v.Call))
    )


def _stands_in_for(
    program: Program, holder: Scope, tried: v.Attr | v.Call, scope: Scope, item: v.Value
) -> bool:
    if type(tried) is v.Attr and _varies_in_stdlib(program, holder, tried):
        return True
    if type(tried) is v.Attr and type(item) is v.Attr and tried.name == item.name:
        return bool(concerned(program, scope, item))  # a library's name, from where it once was
    if type(item) is v.Call and type(tried) is v.Call:
        path = scope.path(item.func)
        if path and path == holder.path(tried.func):
            return True
    packages = concerned(program, holder, tried)
    if type(item) is v.Imported:
        return bool(packages)
    return not packages.isdisjoint(concerned(program, scope, item))


def _varies_in_stdlib(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether only some versions or platforms have a member of a standard module."""
    for owner in global_symbols(program, scope, read.base):
        if type(owner) is Importable and owner.is_stdlib:
            symbols = module_symbols(program, owner, read.name)
            stubs = [module.scope for module in files_of(program, owner) if module.is_stub]
            return not is_found(symbols) or any(
                stub.values[binding].context
                for stub in stubs
                for binding in stub.body.bindings.get(read.name, ())
            )
    return False
