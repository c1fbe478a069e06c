"""Whether a place is meant for another version, another platform or another set of packages."""

from __future__ import annotations

import re
from collections.abc import Iterator

from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.conditions.atoms import Condition, Consulted, consulted, guards_at
from smellscan.dataflow.conditions.table import ConditionsTable
from smellscan.dataflow.evaluate import ANY_VALUE, Constants, Evaluator, Reference, constant, union
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.exceptions import exception_classes
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable, follow
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    Unresolved,
    defined_scopes,
    imported_symbols,
    module_symbols,
    without_aliases,
)
from smellscan.program.names.version_tests import truth
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Function, Instance, Modelled, Super, Unknown

Use = tuple[Scope, v.Value]
MISSING_NAME = frozenset({"ImportError", "ModuleNotFoundError", "NameError"})
_LOADED = "sys.modules.get"
_CLASS_TESTS = ("isinstance", "issubclass")
_LISTINGS = ("__dict__", "__all__")
_UNIVERSAL = frozenset({"builtins", "typing", "abc", "_typeshed", ""})
_EVERYTHING = "*"  # in place of a package: the interpreter, the platform, or any version
_MAX_NESTING = 6


def is_for_other_environment(
    program: Program, scope: Scope, item: v.Value, use: Use | None = None
) -> bool:
    """Whether a test of the environment keeps it from running here, or may.

    A test of one package bears only on uses of that package. `use` is what a call leads to.
    """
    use = use or (scope, item)
    return any(_excludes(program, guard, *use) for guard in guards_at(program, scope, item))


def asked_about(program: Program, scope: Scope, test: Id) -> frozenset[str]:
    """The packages whose presence or members a test asks about."""
    parts = consulted(program, scope, test)
    return frozenset(package for part in parts for package in _asked_by(program, part))


def _excludes(program: Program, guard: Condition, scope: Scope, item: v.Value) -> bool:
    holder, test = guard.scope, guard.test
    packages = asked_about(program, holder, test)
    is_flagged = any(
        _imports_tried(program, part.scope, part.id)
        for part in consulted(program, holder, test)
        if part.is_tested
    )
    if not (packages or is_flagged):
        return False
    known = _Here(program, holder).truth(test)
    if known == (not guard.holds):
        return True
    if (
        holder.body.statements
        and holder.body.statements[holder.statement_of(test)].kind == "assert"
    ):
        return False
    if type(item) is v.Imported and (
        is_flagged or (known is None and _may_come_with(program, guard, scope, item))
    ):
        return True
    if known is not None:
        return False
    return _EVERYTHING in packages or not packages.isdisjoint(concerned(program, scope, item))


def _may_come_with(program: Program, guard: Condition, scope: Scope, item: v.Imported) -> bool:
    """One optional package often comes with others, but brings no module into the project.

    What an object has at the moment says nothing of the packages beside its own.
    """
    package = item.module.partition(".")[0]
    found = None if item.level else follow(program, scope.module, 0, package)[0]
    is_own = bool(item.level or (found and found.in_project))
    for part in consulted(program, guard.scope, guard.test):
        asked, probed = set(_asked_by(program, part)), _probed(program, part.scope, part.id)
        owners = type_of(program, part.scope, probed) if probed != NONE else ()
        if asked & {_EVERYTHING, package} or (
            asked and not is_own and Instance not in map(type, owners)
        ):
            return True
    return False


def _asked_by(program: Program, part: Consulted) -> Iterator[str]:
    scope, table = part.scope, program.knowledge.load(ConditionsTable)
    value = scope.values[part.id]
    if (probed := _probed(program, scope, part.id)) != NONE:
        symbols = global_symbols(program, scope, probed)
        if any(type(symbol) is Importable and symbol.is_stdlib for symbol in symbols):
            yield _EVERYTHING
        if type(value) is v.Call and scope.literal(scope.argument(value, 1)) == "__version__":
            yield _EVERYTHING
        if not _asks_for_own_member(program, scope, value, probed):
            yield from packages_of(program, scope, probed)
    elif type(value) is v.Call and scope.path(value.func) in _CLASS_TESTS and value.args:
        # What a library defines is of one kind, unless in another of its versions.
        for defined in defined_scopes(global_symbols(program, scope, value.args[0])):
            yield from [defined.module.name.partition(".")[0]] * (not defined.module.in_project)
    elif (
        isinstance(value, (v.Local, v.Outer, v.Attr))
        and _tells_environment(program, scope, part.id, table)
    ) or (
        type(value) is v.Call
        and part.is_tested
        and _LOADED in dotted_names(program, scope, part.id)
    ):
        yield _EVERYTHING
    for imported in _imports_tried(program, scope, part.id) if part.is_tested else ():
        package = imported.module.partition(".")[0]
        if not imported.level and not is_found(imported_symbols(program, scope.module, imported)):
            libraries = program.libraries
            found = libraries.find(package)
            is_standard = found.is_stdlib if found else libraries.is_stdlib_elsewhere(package)
            yield _EVERYTHING if is_standard else package


def _asks_for_own_member(program: Program, scope: Scope, probe: v.Value, probed: Id) -> bool:
    """What the project's class declares says nothing of the library that it derives from."""
    name = scope.literal(scope.argument(probe, 1)) if type(probe) is v.Call else None
    return all(
        type(atom) is Instance
        and any(
            base.module.in_project and type(name) is str and name in base.body.bindings
            for base in known_ancestors(program, atom.cls)
        )
        for atom in type_of(program, scope, probed)
        if type(atom) is not Unknown or atom.name
    )


def _tells_environment(program: Program, scope: Scope, read: Id, table: ConditionsTable) -> bool:
    symbols = global_symbols(program, scope, read)
    if any(type(each) is Binding and each.scope.module.in_project for each in symbols):
        return False
    if scope.last_name(read) == "__version__":
        return True
    for symbol in symbols:
        if type(symbol) is Binding:
            is_variable = symbol.scope.kind == "module" and not (
                symbol.defined and symbol.defined.kind == "class"
            )
            names = {f"{symbol.scope.full_name}.{symbol.name}"} if is_variable else set()
        else:
            names = {symbol.name} if type(symbol) is Unresolved else set()
        for dotted in names and names | dotted_names(program, scope, read):
            module, _, name = dotted.rpartition(".")
            is_listed = dotted in table.environment or module in table.environment
            if dotted == "sys.modules" and _fetches_own_module(scope, read):
                return False
            if is_listed or (dotted in names and re.match(table.library_versions, name)):
                return True
    return False


def _fetches_own_module(scope: Scope, table: Id) -> bool:
    """Whether `sys.modules` only hands over a module, which no literal shows to be a library."""
    keys = [
        value.index for value in scope.values if type(value) is v.Subscript and value.base == table
    ]
    for _, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        keys += call.args[:1] if method and (method.base, method.name) == (table, "get") else ()
    return any(scope.literal(key) in (None, "__main__") for key in keys)


def _probed(program: Program, scope: Scope, value_id: Id) -> Id:
    """The object whose members a call asks about, or that an attribute lists; else NONE."""
    value = scope.values[value_id]
    if type(value) is v.Attr and value.name in _LISTINGS:
        return value.base
    is_probe = type(value) is v.Call and value.args and _probe(program, scope, value)
    return value.args[0] if type(value) is v.Call and is_probe else NONE


def _probe(program: Program, scope: Scope, call: v.Call) -> str:
    """The dotted name of the callee, if the call asks what something has."""
    probes = program.knowledge.load(ConditionsTable).probes
    dotted = min(probes & dotted_names(program, scope, call.func), default="")
    return "" if dotted == "builtins.getattr" and len(call.args) < 3 else dotted


def _imports_tried(program: Program, scope: Scope, value_id: Id) -> list[v.Imported]:
    """For a literal that a `try` or its handler sets, the imports that the `try` attempts."""
    value = scope.values[value_id]
    statement = _try_around(program, scope, value)[0] if type(value) is v.Const else NONE
    return [] if statement == NONE else imports_in(scope, statement)


def _try_around(program: Program, scope: Scope, value: v.Value) -> tuple[int, bool]:
    """The nearest `try` that attempts an import, and whether the value is in its handler."""
    for context in scope.contexts(value):
        is_handler = context.kind is Within.HANDLER
        if is_handler or context.kind in (Within.TRY, Within.TRY_ELSE):
            index = context.statement
            index = scope.body.statements[index].parent if is_handler else index
            if imports_in(scope, index) and _is_for_imports(program, scope, index):
                return index, is_handler
    return NONE, False


def _is_for_imports(program: Program, scope: Scope, index: int) -> bool:
    """Whether nothing but an import is expected to fail in a `try`."""
    statements = scope.body.statements
    caught = [
        {cls.name for cls in exception_classes(program, scope, statements[clause].operands[0])}
        for clause in scope.block(index, "clauses")
    ]
    if len(caught) == 1 and not caught[0].isdisjoint(MISSING_NAME):
        return True
    return not any(type(scope.values[each]) is v.Call for each in tried_values(scope, index))


def tried_values(scope: Scope, index: int) -> range:
    """The values in the body of a `try`."""
    block = scope.block(index)
    if not block:
        return range(0)
    return range(scope.value_range(block[0]).start, scope.value_range(block[-1]).stop)


def imports_in(scope: Scope, index: int) -> list[v.Imported]:
    """The imports in the body of a `try`."""
    return [imported for _, imported in scope.each(tried_values(scope, index), v.Imported)]


def concerned(program: Program, scope: Scope, item: v.Value) -> frozenset[str]:
    """The libraries whose version may decide whether a use works."""
    if type(item) is v.Call:
        method = scope.get(item.func, v.Attr)
        receivers = packages_of(program, scope, method.base) if method else frozenset()
        return receivers | packages_of(program, scope, item.func)
    if isinstance(item, (v.Attr, v.Subscript)):
        return packages_of(program, scope, item.base)
    return frozenset()


def packages_of(program: Program, scope: Scope, value_id: Id) -> frozenset[str]:
    """The libraries that a value, its class or a base of that comes from."""
    sources: list[Scope | Unresolved] = []
    names = []
    for atom in type_of(program, scope, value_id):
        if isinstance(atom, (Instance, ClassValue, Super)):
            sources += ancestry(program, atom.cls)
        elif type(atom) is Function:
            sources += atom.scopes
        elif isinstance(atom, Modelled):
            names.append(atom.package)
        elif type(atom) is Unknown or (type(atom) is Importable and not atom.in_project):
            names.append(atom.name)
    for source in sources:
        if not isinstance(source, Scope):
            names.append(source.name)
        elif not source.module.in_project:
            names.append(source.module.name)
    return frozenset(name.partition(".")[0] for name in names) - _UNIVERSAL


def is_found(symbols: Symbols) -> bool:
    """Whether a name resolves, in every way that it is bound."""
    return bool(symbols) and not any(type(symbol) is Unresolved for symbol in symbols)


class _Here(Evaluator):
    """Also knows this environment: its version and platform, and what is installed in it."""

    def __init__(self, program: Program, scope: Scope, nesting: int = 0) -> None:
        super().__init__(program, scope)
        self._nesting = nesting

    def compute(self, value_id: Id) -> Constants:
        program, scope = self.program, self.scope
        value = scope.values[value_id]
        known = truth(program, scope, value_id)
        if known is not None:
            return (known,)
        is_probe = type(value) is v.Call and _probe(program, scope, value) == "builtins.hasattr"
        if type(value) is v.Call and is_probe and len(value.args) == 2 and self._has(*value.args):
            return (True,)
        if type(value) is v.Imported:
            symbols = imported_symbols(program, scope.module, value)
            if symbols and all(_is_definition(symbol) for symbol in symbols):
                return (Reference(scope, value_id),)
        behind = assigned_values(program, scope, value_id) if self._nesting < _MAX_NESTING else ()
        if not behind or (type(value) is v.Call and behind[0][0].body.falls_through):
            return super().compute(value_id)
        return self._taken(value_id, behind)

    def _taken(self, read: Id, behind: tuple[tuple[Scope, Id], ...]) -> Constants:
        """The assignments that are made here, where an import that is tried may succeed."""
        sure, others = [], []
        for scope, value_id in behind:
            inner = self if scope is self.scope else _Here(self.program, scope, self._nesting + 1)
            value = scope.values[value_id]
            index, is_handler = _try_around(self.program, scope, value)
            succeeds = index != NONE and all(
                is_found(imported_symbols(self.program, scope.module, imported))
                for imported in imports_in(scope, index)
            )
            if succeeds and not is_handler:
                sure.append(inner.of(value_id))
            elif not succeeds and inner.may_reach(value):
                others.append(inner.of(value_id))
        # A name that an import binds shows only as its fallback among the origins.
        imported = [
            (Reference(self.scope, read),) if _is_object(self.program, symbol) else ANY_VALUE
            for symbol in global_symbols(self.program, self.scope, read)
            if type(symbol) is not Binding or not symbol.scope.module.in_project
        ]
        return union([*(sure or others), *imported]) or ANY_VALUE

    def _has(self, owner: Id, member: Id) -> bool:
        """Whether a module is seen to have a member. One that is not seen may still be made."""
        program, name = self.program, constant(self.program, self.scope, member)
        modules = without_aliases(program, global_symbols(program, self.scope, owner))
        return bool(modules) and all(
            type(module) is Importable
            and not module.is_stdlib
            and isinstance(name, str)
            and is_found(module_symbols(program, module, name))
            for module in modules
        )


def _is_definition(symbol: object) -> bool:
    return type(symbol) is Importable or (type(symbol) is Binding and symbol.defined is not None)


def _is_object(program: Program, symbol: object) -> bool:
    """A definition, or a variable that holds an instance of a library's class, and so no flag."""
    held = type_of(program, symbol.scope, symbol.id) if type(symbol) is Binding else ()
    kinds = {type(atom) is Instance and atom.cls.module.name != "builtins" for atom in held}
    return _is_definition(symbol) or kinds == {True}
