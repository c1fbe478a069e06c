"""Reasons why a call that cannot work as it is written may be right all the same."""

import re

from smellscan.absence.excuses import is_excused
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import ConditionsTable, consulted_at
from smellscan.dataflow.exceptions import handlers_around
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass, known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Type, is_known
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._calls.runtime import source_module
from smellscan.rules.api._calls.wrappers import REWRITES_FUNCTION

_EXPECTS_FAILURE = regex(r"raise|error|fail|throws", re.IGNORECASE)
_PATCHERS = ("patch", "object", "setattr", "multiple", "patch_object")


def is_call_excused(
    program: Program, scope: Scope, call: v.Call, callee: Type, *exceptions: str
) -> bool:
    """Whether the failure is expected or out of reach, or the callee may be another at run time."""
    return (
        is_excused(program, scope, call, *exceptions)
        or _is_probed(program, scope, call)
        or (scope.module.is_test and _is_failure_tested(program, scope, call))
        or any(_is_replaced(program, scope, call, atom) for atom in callee)
        or any(
            _is_replaced_on_import(program, atom.scopes[-1])
            for atom in callee
            if type(atom) is Function
        )
    )


@query(on_cycle=False)
def _is_replaced_on_import(program: Program, method: Scope) -> bool:
    """Whether a package that the project imports puts its own in place of a library's method."""
    if method.owner is None or method.module.in_project:
        return False
    store = re.compile(rf"(?:\w+\.)*{re.escape(method.qualname)} *=[^=]")
    names = program.libraries.installed_names()
    imported = (name for name in names if program.project.paths_with("import:" + name))
    modules = filter(None, (source_module(program, name) for name in imported))
    return any(any(map(store.match, module.lines)) for module in modules)


def _is_probed(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a test around the call asks what something has or accepts."""
    probes = program.knowledge.load(ConditionsTable).probes - {"builtins.getattr"}
    return any(
        (type(value := part.scope.values[part.id]) is v.Attr and value.name == "__code__")
        or (type(value) is v.Call and probes & dotted_names(program, part.scope, part.id))
        for part in consulted_at(program, scope, call)
    )


def _may_catch(program: Program, scope: Scope, manager: Id) -> bool:
    """The project's own context managers are read; a library's go by what it calls them."""
    functions = [site.callee for site in callees(program, scope, manager)]
    own = [function for function in functions if function.module.in_project]
    if not own:
        return bool(_EXPECTS_FAILURE.search(scope.last_name(manager)))
    return any(
        (function.name == "__init__" and _exit_may_swallow(function.outer))
        or any(
            any(handlers_around(program, function, function.values[at]))
            for at in function.body.yields
        )
        or any(_EXPECTS_FAILURE.search(function.last_name(at)) for at in function.body.returns)
        for function in own
    )


def _exit_may_swallow(cls: Scope) -> bool:
    return any(
        result != NONE and not (method.get(result, v.Const) and not method.literal(result))
        for method in cls.children
        if method.name in ("__exit__", "__aexit__")
        for result in method.body.returns
    )


def _is_failure_tested(program: Program, scope: Scope, call: v.Call) -> bool:
    """Tests have many ways of their own to say that something must raise."""
    for context in scope.contexts(call):
        if context.kind is Within.WITH and _may_catch(program, scope, context.value):
            return True
    statement = (
        scope.body.statements[max(scope.statement_of(call.func), 0)]
        if scope.body.statements
        else None
    )
    if statement and statement.kind == "expr" and any(handlers_around(program, scope, call)):
        return True
    outer = scope.parent
    while outer and outer.kind != "module":
        if outer.kind == "function" and any(
            "raises" in outer.last_name(one).lower() for one in outer.body.calls
        ):
            return True
        outer = outer.parent
    return scope.kind == "lambda" and scope.outer.kind != "function"


def _is_replaced(program: Program, scope: Scope, call: v.Call, atom: Atom) -> bool:
    """Whether the project assigns or patches the callee. A test's patch reaches only tests."""
    names = [scope.last_name(call.func)]
    cls = None
    if type(atom) is Function:
        names.append(atom.scopes[-1].name)
        cls = atom.receiver.cls if atom.receiver else None
    elif isinstance(atom, (ClassValue, Instance)):
        names += [atom.cls.name, "__init__", "__new__", "__call__"]
        cls = atom.cls
    for name in dict.fromkeys(names):
        is_held = name == names[0] and name not in names[1:]  # its type comes from those stores
        for store in () if is_held else project_stores(program, name):
            if _reaches(store.scope, scope) and _may_replace(
                program, store.scope, store.base, name, cls
            ):
                return True
        for patcher in program.project.scopes_with("text:" + name):
            if _reaches(patcher, scope) and _patches(program, patcher, name, cls):
                return True
    return any(
        not set(store.scope.path(store.base).split(".")).isdisjoint(names[:2])
        for attribute in REWRITES_FUNCTION
        for store in project_stores(program, attribute)
    )


def _reaches(patcher: Scope, scope: Scope) -> bool:
    module = patcher.module
    is_shared = module.path.endswith("conftest.py") and scope.module.is_test
    return not module.is_test or module is scope.module or is_shared


def _may_replace(program: Program, scope: Scope, owner: Id, name: str, cls: Scope | None) -> bool:
    bases = type_of(program, scope, owner)
    if not is_known(bases):
        # A decorator that sets the constructor of whatever it is given is read where it is applied.
        return not name.startswith("__")
    return any(
        (not isinstance(base, (Instance, ClassValue)) and not name.startswith("__"))
        # A class is replaced, under its own name, wherever it is held.
        or (cls is not None and name == cls.name)
        or (type(base) is Instance and base.cls.name == "ModuleType")
        or (
            cls is not None
            and isinstance(base, (Instance, ClassValue))
            and (is_subclass(program, base.cls, cls) or is_subclass(program, cls, base.cls))
        )
        for base in bases
    )


def _patches(program: Program, scope: Scope, name: str, cls: Scope | None) -> bool:
    for call_id, call in scope.calls():
        if scope.last_name(call_id) not in _PATCHERS:
            continue
        first, second = (scope.argument(call, position) for position in (0, 1))
        *owners, last = str(scope.literal(first)).split(".")
        if last == name and owners:
            classes = [one.name for one in known_ancestors(program, cls)] if cls else []
            if not name.startswith("__") or owners[-1] in classes:
                return True
        elif scope.literal(second) == name and _may_replace(program, scope, first, name, cls):
            return True
    return False
