"""Reasons why a call that cannot work as it is written may be right all the same."""

from collections.abc import Iterable, Iterator

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.hooks import maker_of
from smellscan.absence.stores import may_be
from smellscan.core.exemption import Reason
from smellscan.dataflow.conditions import ConditionsTable, consulted_at
from smellscan.dataflow.evaluate.names import named_stores
from smellscan.dataflow.exceptions import handlers_around, swallows
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.frameworks.mock.patches import patches_in
from smellscan.frameworks.pytest.fixtures import holders
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.graphs import imports_of
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import defined_scopes, module_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Type
from smellscan.program.types.stores import AttributeStore, project_stores, stores_in
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.api._calls.runtime import source_module
from smellscan.rules.api._calls.wrappers import REWRITES_FUNCTION


class CallExcuse(Reason):
    """What spares a call, besides an `Excuse`."""

    CONTRADICTED = "contradicted-annotation"
    PROBED = "probed"
    REPLACED = "replaced"


def call_excuse(
    program: Program,
    scope: Scope,
    call: v.Call,
    callee: Type,
    *exceptions: str,
    chain: Iterable[tuple[Scope, Id]] = (),
) -> Reason | None:
    """Why the failure is expected or out of reach, or the callee may be another at run time."""
    is_own_model = all(_is_own_model(program, atom) for atom in callee)
    is_own = bool(callee) and all(map(_is_fixed, callee))
    if excuse := excuse_for(
        program, scope, call, *exceptions, fails_anywhere=is_own_model, is_no_probe=is_own
    ):
        return excuse
    if scope.module.is_test and _is_failure_tested(program, scope, call):
        return Excuse.EXPECTED_FAILURE
    probes = program.knowledge.load(ConditionsTable).probes - {"builtins.getattr"}
    # A class of the project that is called by its name is the same whatever else is probed.
    is_named = is_own and all(type(atom) is ClassValue for atom in callee)
    is_named = is_named and type(scope.values[scope.origin(call.func)]) in (v.Outer, v.Imported)
    if is_probed(program, scope, call, probes, "__code__") and (
        not is_named or is_probed(program, scope, call, frozenset(), scope.last_name(call.func))
    ):
        return CallExcuse.PROBED
    # Only a test swaps what lies further down; elsewhere a look-alike store would hide faults.
    passing = (step for step in chain if scope.module.is_test and step[0].module.in_project)
    is_other = is_replaced(program, scope, callee) or is_any_replaced(program, scope, passing)
    return CallExcuse.REPLACED if is_other else None


def _is_fixed(atom: Atom) -> bool:
    """Whether it is the project's own, so that there is no other version of it to try for."""
    if type(atom) is Function:
        return atom.scopes[-1].module.in_project and not (
            atom.receiver and not atom.receiver.exact and atom.scopes[-1].is_placeholder
        )
    return type(atom) is ClassValue and atom.exact and atom.cls.module.in_project


def _is_own_model(program: Program, atom: Atom) -> bool:
    """Its fields are the same whatever is installed."""
    is_own = type(atom) is ClassValue and atom.cls.module.in_project
    return type(atom) is ClassValue and is_own and maker_of(program, atom.cls) is not None


def is_probed(
    program: Program, scope: Scope, value: v.Value, probes: frozenset[str], member: str = ""
) -> bool:
    """Whether a test around a value uses one of some library functions, or asks for a member."""
    return any(
        probes & dotted_names(program, part.scope, part.id)
        or (member and member in (part.scope.last_name(part.id), part.scope.literal(part.id)))
        for part in consulted_at(program, scope, value)
    )


def expects_warning(program: Program, scope: Scope, value: v.Value) -> bool:
    """Whether a value is in a block whose warnings are recorded or silenced."""
    checks = program.knowledge.load(CallsTable).warning_checks
    return any(
        context.kind is Within.WITH and checks & dotted_names(program, scope, context.value)
        for context in scope.contexts(value)
    )


def is_replaced(program: Program, scope: Scope, callee: Type) -> bool:
    """Whether something assigns or patches a callee. What a test does reaches its importers."""
    return any(
        not replacer.module.is_test
        or replacer.module.scope in holders(program, scope)
        or any(edge.target == replacer.module.path for edge in imports_of(program, scope.module))
        for atom in callee
        for replacer in _replacers(program, atom)
    )


def is_any_replaced(program: Program, scope: Scope, calls: Iterable[tuple[Scope, Id]]) -> bool:
    """`is_replaced`, for the calls that pass on an argument which a scope gives."""
    return any(
        is_replaced(program, scope, type_of(program, holder, call.func))
        for holder, call_id in calls
        if (call := holder.get(call_id, v.Call))
    )


def replacing_stores(program: Program, definition: Scope, name: str) -> Iterator[AttributeStore]:
    """The stores that may replace a definition or, under another name, a member of that class."""
    for store in named_stores(program, name):
        if _is_on_holder(program, store.scope, store.base, definition, name):
            yield store


def _is_on_holder(program: Program, scope: Scope, base: Id, definition: Scope, name: str) -> bool:
    holder = definition.outer if name == definition.name else definition
    if holder.kind == "class":
        fit = may_be(program, scope, base, Instance(holder))
        # A decorator that sets the constructor of whatever it is given is read where it is applied.
        return bool(fit) if holder is definition and name.startswith("__") else fit is not False
    home = Importable(holder.module.name, in_project=holder.module.in_project)
    return may_be(program, scope, base, home) is not False or any(
        # A library's definition may be known both from its stub and from its source.
        not home.in_project
        or definition
        in defined_scopes(without_aliases(program, module_symbols(program, importer, name)))
        for importer in type_of(program, scope, base)
        if type(importer) is Importable
    )


def _is_failure_tested(program: Program, scope: Scope, call: v.Call) -> bool:
    """A lambda in a table of cases, or under a broad handler that checks what went wrong.

    A bare call may also be there to see that it fails, if the handler drops the failure.
    """
    if scope.kind == "lambda":
        return scope.outer.kind != "function"
    is_bare = scope.body.statements[scope.statement_of(call.func)].kind == "expr"
    return any(
        (is_bare and swallows(program, handler))
        or any(
            check.kind == "assert" and not scope.get(check.operands[0], v.Const)
            for check in handler.body.each_statement()
        )
        for handler in handlers_around(program, scope, call)
        if handler.is_broad
    )


def _replacers(program: Program, atom: Atom) -> Iterator[Scope]:
    if isinstance(atom, (ClassValue, Instance)):
        definition, names = atom.cls, [atom.cls.name, "__init__", "__new__", "__call__"]
    elif type(atom) is Function:
        definition, names = atom.scopes[-1], [atom.scopes[-1].name]
        yield from _replacing_packages(program, definition)
        for store in (each for name in REWRITES_FUNCTION for each in project_stores(program, name)):
            owners = type_of(program, store.scope, store.base)
            if any(type(owner) is Function and definition in owner.scopes for owner in owners):
                yield store.scope
    else:
        return
    for name in names:
        yield from (store.scope for store in replacing_stores(program, definition, name))
        for patcher in program.project.scopes_with("text:" + name):
            if any(
                (name == definition.name or patch.owner == definition.name)
                if patch.path
                else _is_on_holder(program, patcher, patch.target, definition, name)
                for patch in patches_in(program, patcher)
                if patch.name == name
            ):
                yield patcher


@query(on_cycle=())
def _replacing_packages(program: Program, method: Scope) -> tuple[Scope, ...]:
    """The imported packages that put their own in place of a library's method as they load."""
    if method.owner is None or method.module.in_project:
        return ()
    names = program.libraries.installed_names()
    imported = (name for name in names if program.project.paths_with("import:" + name))
    return tuple(
        module.scope
        for module in filter(None, (source_module(program, name) for name in imported))
        for store in stores_in(module.scope, method.name)
        if module.scope.last_name(store.base) == method.owner.name
    )
