"""The modules, names and parameters that the standard library has gained."""

from collections.abc import Iterator
from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.environment.stdlib import lifetime
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names, import_paths
from smellscan.program.dependencies import promised_version
from smellscan.program.names.imports import Importable, find_library, imported_module, load
from smellscan.program.names.resolution import library_class
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Instance, without_none
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._newer_syntax import Feature

_OLDEST_IN_TYPESHED = 10


class VersionsTable(Table, frozen=True):
    """See `rules/knowledge/python-versions.toml`."""

    table_name: ClassVar[str] = "python-versions"

    classes: list[str]
    names: dict[str, int]
    parameters: dict[str, int]


def is_promised_builtin(program: Program, module: Module, name: str) -> bool:
    """Whether the oldest Python that the project allows has a builtin, whatever this one has."""
    version = promised_version(program, module)
    return version > program.libraries.environment.version and _has(
        program, find_library(program, "builtins"), name, version[1]
    )


def newer_names(program: Program, scope: Scope, oldest: int) -> Iterator[Feature]:
    """What this environment has. Where it lacks a name too, `unknown-member` says so."""
    newest = max(program.libraries.environment.version[1], _OLDEST_IN_TYPESHED)
    if oldest >= newest:
        return
    for _, imported in scope.each(scope.body.imports, v.Imported):
        is_standard = not imported.level and lifetime(imported.module.partition(".")[0])
        source = imported_module(program, scope.module, imported) if is_standard else None
        if source and source.is_stdlib:
            path = f"{source.name}.{imported.name}".rstrip(".*")
            yield Feature(f"`{path}`", _since(program, path), imported)
    builtins, members, keywords = _suspects(program, oldest)
    for number, value in scope.every(v.Attr, v.Outer):
        if type(value) is v.Attr:
            yield from _of_module(program, scope, number, value)
            if value.name in members:
                yield from _of_class(program, scope, value)
        elif type(value) is v.Outer and value.name in builtins:
            yield from _of_module(program, scope, number, value)
    parameters = program.knowledge.load(VersionsTable).parameters
    for call_id, call in scope.calls():
        for _, keyword in scope.each(call.keywords, v.Keyword) if call.keywords else ():
            if (scope.last_name(call_id), keyword.name) in keywords:
                for callee in sorted(dotted_names(program, scope, call_id)):
                    path = f"{callee}({keyword.name}=)"
                    if 0 < parameters.get(path, 0) <= newest:
                        yield Feature(_title(path), parameters[path], call)


def _title(path: str) -> str:
    return f"`{path.removeprefix('builtins.')}`"


def _of_module(
    program: Program, scope: Scope, read_id: Id, read: v.Attr | v.Outer
) -> Iterator[Feature]:
    """A name that is itself imported is judged there."""
    root: v.Value = read
    while type(root) is v.Attr:
        root = scope.values[root.base]
    if type(root) is v.Local and not scope.get(scope.origin(root.value), v.Imported):
        return
    paths = list(import_paths(program, scope, read_id))
    holder = paths[0].rpartition(".")[0] if len(paths) == 1 else ""
    if lifetime(holder.partition(".")[0]) and (type(read) is v.Attr or holder == "builtins"):
        minor = _since(program, paths[0])
        if minor > _since(program, holder) and not _is_polyfilled(program, holder, read.name):
            yield Feature(_title(paths[0]), minor, read)


def _is_polyfilled(program: Program, module: str, name: str) -> bool:
    return any(
        module in import_paths(program, store.scope, store.base)
        for store in project_stores(program, name)
    )


def _of_class(program: Program, scope: Scope, read: v.Attr) -> Iterator[Feature]:
    owners = without_none(type_of(program, scope, read.base))
    if len(owners) != 1 or not isinstance(owners[0], (Instance, ClassValue)):
        return
    order = known_ancestors(program, owners[0].cls)
    holders = [cls for cls in order if read.name in cls.body.bindings]
    listed = program.knowledge.load(VersionsTable).classes
    if holders and all(cls.full_name in listed for cls in holders):
        minor = min(_member_since(program, cls, read.name) for cls in holders)
        yield Feature(_title(f"{holders[0].full_name}.{read.name}"), minor, read)


@query(on_cycle=(frozenset(), frozenset(), frozenset()))
def _suspects(
    program: Program, oldest: int
) -> tuple[frozenset[str], frozenset[str], frozenset[tuple[str, str]]]:
    """The last names of the newer builtins, members of classes, and callees with a parameter."""
    table = program.knowledge.load(VersionsTable)
    top = _stub(program, find_library(program, "builtins"))
    builtins = top.body.bindings if top else ()
    classes = filter(None, (library_class(program, name) for name in table.classes))
    return (
        frozenset(name for name in builtins if _since(program, "builtins." + name) > oldest),
        frozenset(
            name
            for cls in classes
            for name in cls.body.bindings
            if _member_since(program, cls, name) > oldest
        ),
        frozenset(
            (callee.rpartition(".")[2], keyword.removesuffix("=)"))
            for path, minor in table.parameters.items()
            for callee, _, keyword in [path.partition("(")]
            if minor > oldest
        ),
    )


@query(on_cycle=0)
def _since(program: Program, path: str) -> int:
    """The minor version that brought a module or one of its names; 0 if none is known to."""
    holder, _, name = path.rpartition(".")
    span = lifetime(path)
    own = program.knowledge.load(VersionsTable).names.get(path, span[0][1] if span else 0)
    module = find_library(program, holder) if holder else None
    if holder.startswith("typing_extensions") or not (module and module.is_stdlib):
        return 0 if holder else own
    minors = range(program.libraries.environment.version[1] + 1)
    first = next((minor for minor in minors if _has(program, module, name, minor)), 0)
    return max(own or first, _since(program, holder))


def _member_since(program: Program, cls: Scope, name: str) -> int:
    minors = range(program.libraries.environment.version[1] + 1)
    first = next((minor for minor in minors if _binds(program, cls, name, minor)), 0)
    return program.knowledge.load(VersionsTable).names.get(f"{cls.full_name}.{name}", first)


def _has(program: Program, module: Importable | None, name: str, minor: int) -> bool:
    top, span = _stub(program, module), lifetime(module.name) if module else None
    if top is None or (span and span[0] > (3, minor)):
        return False
    return _binds(program, top, name, minor) or any(
        _has(program, source, name, minor)
        for source, imported in _starred(program, top)
        if _is_there(program, top, imported, minor)
    )


@query(on_cycle=())
def _starred(program: Program, top: Scope) -> tuple[tuple[Importable | None, v.Imported], ...]:
    return tuple(
        (imported_module(program, top.module, imported), imported)
        for _, imported in top.each(top.body.imports, v.Imported)
        if imported.name == "*"
    )


def _stub(program: Program, module: Importable | None) -> Scope | None:
    stub = load(program, module.stub_path, module) if module else None
    return stub.scope if stub else None


def _binds(program: Program, scope: Scope, name: str, minor: int) -> bool:
    bindings = scope.body.bindings.get(name, ())
    return any(_is_there(program, scope, scope.values[at], minor) for at in bindings)


def _is_there(program: Program, scope: Scope, value: v.Value, minor: int) -> bool:
    if not value.context:
        return True
    return is_live(program, scope, value, any_platform=True, version=(3, minor))
