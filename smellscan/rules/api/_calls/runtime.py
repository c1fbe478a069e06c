"""The functions and classes that really run, where the resolver answers with a stub."""

import sys
from collections.abc import Iterator, Sequence

from smellscan.absence.library_search import library_subclasses, package_of
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import find_library, imported_module, load
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    defined_scopes,
    module_symbols,
    own_symbols,
    source_twins,
    without_aliases,
)
from smellscan.program.names.stars import star_imports
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import Ancestor, ancestry, is_subclass, subclasses
from smellscan.program.types.members import declaring
from smellscan.program.types.model import Atom, ClassValue, Function, Instance
from smellscan.rules.api._calls.binding import Signature


def text_of(scope: Scope) -> str:
    """The source of a function or class."""
    return "\n".join(scope.module.lines[scope.header.line - 1 : scope.header.end_line])


def source_module(program: Program, name: str) -> Module | None:
    """The source of a library's module."""
    importable = find_library(program, name)
    return load(program, importable.source_path, importable) if importable else None


@query(on_cycle=None)
def running(program: Program, scope: Scope) -> tuple[Scope, ...] | None:
    """The source of a top-level stub; empty if it is compiled, None if it is made otherwise."""
    if scope.module.in_project:
        return None
    twins = source_twins(program, scope)
    if twins:
        return () if is_accelerated(program, scope) else twins
    source = source_module(program, scope.module.name)
    symbols = own_symbols(program, source.scope, scope.name) if source else ()
    for symbol in without_aliases(program, symbols):
        if type(symbol) is Binding and not symbol.scope.module.is_stub:
            return None
        if type(symbol) is Binding and symbol.defined not in (None, scope):
            return source_twins(program, symbol.defined or scope)
    return ()


@query(on_cycle=False)
def is_accelerated(program: Program, stub: Scope) -> bool:
    """Whether a standard module imports a compiled twin in place of its own definition."""
    library = None if stub.outer.parent else find_library(program, stub.module.name)
    source = source_module(program, library.name) if library and library.is_stdlib else None
    if source is None or not source_twins(program, stub):
        return False
    top = source.scope
    bindings = list(top.each(top.body.bindings.get(stub.name, ()), v.Bound))
    origins = [
        (number, module)
        for number, module in star_imports(program, top)
        if module and (not module.stub_path or module_symbols(program, module, stub.name))
    ]
    for number, bound in bindings:
        value = top.get(bound.value, v.Imported)
        if value and (module := imported_module(program, source, value)):
            origins.append((number, module))
    last = max((number for number, bound in bindings if not bound.context), default=v.NONE)
    return any(module.is_compiled and number >= last for number, module in origins)


def _running_twins(program: Program, cls: Scope) -> tuple[Scope, ...]:
    twins = source_twins(program, cls) if cls.module.is_stub else ()
    return () if twins and is_accelerated(program, cls) else twins


@query(on_cycle=())
def runtime_order(program: Program, cls: Scope) -> tuple[Ancestor, ...]:
    """The method resolution order, with each class's source in place of its stub."""
    twins = _running_twins(program, cls)
    first, *others = ancestry(program, twins[-1] if twins else cls)
    order = [first]
    for one in others:
        # The source may have private bases that the stub leaves out.
        if isinstance(one, Scope) and _running_twins(program, one):
            order += runtime_order(program, one)
        else:
            order.append(one)
    return tuple(dict.fromkeys(order[::-1]))[::-1]


def declared_in(
    program: Program, order: Sequence[Ancestor], name: str
) -> tuple[Scope, Symbols] | None:
    """The first class that binds a name, unless one that cannot be read comes before it."""
    owner, symbols = declaring(program, order, name)
    return (owner, symbols) if isinstance(owner, Scope) else None


def declared_signatures(program: Program, atom: Atom) -> list[Signature]:
    """What a callee is written or stubbed with, whatever its decorators and hooks make of that."""
    if type(atom) is Function:
        return [Signature(each, each.header.parameters, int(atom.is_bound)) for each in atom.scopes]
    order = ancestry(program, atom.cls)[:-1] if isinstance(atom, (ClassValue, Instance)) else ()
    for name in ("__init__", "__new__") if type(atom) is ClassValue else ("__call__",):
        if found := defined_scopes(declaring(program, order, name)[1]):
            return [Signature(each, each.header.parameters, 1) for each in found]
    return []


def only_functions(program: Program, symbols: Symbols) -> list[Scope]:
    """The definitions behind a name, if it is bound to nothing else."""
    symbols = without_aliases(program, symbols)
    defined = defined_scopes(symbols)
    is_pure = len(defined) == len(symbols) and all(one.kind == "function" for one in defined)
    return defined if is_pure else []


@query(on_cycle=())
def possible_subclasses(program: Program, cls: Scope, name: str) -> tuple[Scope, ...]:
    """The project's subclasses of a class, and those in its own package that may define a name."""
    is_searched = not cls.module.in_project and cls.module.name != "builtins"
    found = library_subclasses(program, package_of(cls), cls, name) if is_searched else []
    distant = _overriding_heirs(program, cls, name) if is_searched else ()
    return tuple(dict.fromkeys([*found, *subclasses(program, cls), *distant]))


def _overriding_heirs(program: Program, cls: Scope, name: str) -> Iterator[Scope]:
    """Those that define a method or mix it in, also where a library's classes stand in between."""
    for method in program.project.scopes_with("def:" + name):
        heirs = (method.owner, *subclasses(program, method.owner)) if method.owner else ()
        yield from (heir for heir in heirs if is_subclass(program, heir, cls))


def plugin_packages(program: Program, package: str) -> list[str]:
    """The top-level modules of the installed distributions that require a package's own."""
    host = program.libraries.distribution(package)
    return [
        module
        for distribution in program.libraries.distributions().values()
        if host and any(need.name == host.name for need in distribution.requires)
        for module in distribution.modules
    ]


def calls_library(program: Program, package: str, name: str) -> bool:
    """Whether the project calls something of a name that may belong to a package."""
    standard = sys.stdlib_module_names  # `codecs` extends `open`, so these count as one
    homes = standard - {"builtins", "typing", "abc"} if package in standard else {package}
    return any(
        not names or any(dotted.partition(".")[0] in homes for dotted in names)
        for scope in program.project.scopes_with("call:" + name)
        for call_id, _ in scope.calls_named(name)
        for names in [dotted_names(program, scope, call_id)]
    )
