"""The project's code that can get at an object: its callees, and the readers of its holders."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.writes.parts import Place
from smellscan.dataflow.writes.plain import mentioning
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.imports import find_library, load
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import ClassValue, Instance, Unknown


def variable_reads(program: Program, binding: Binding) -> Iterator[Place]:
    """The reads, outside its own scope, that may get what an assignment or a parameter binds."""
    home = binding.scope
    if home.kind == "class":
        yield from field_reads(program, [home], binding.name)
        return
    own = None if home.kind == "module" and home.module.is_notebook else home  # for its other cells
    for name in spellings(program, binding.name) if home.kind == "module" else [binding.name]:
        for scope in _users(program, home, name):
            for read_id, read in enumerate(() if scope is own else scope.values):
                is_named = isinstance(read, (v.Outer, v.Attr, v.Local)) and read.name == name
                if is_named and binding in reference_symbols(program, scope, read_id):
                    yield scope, read_id


def field_reads(program: Program, classes: Sequence[Scope], name: str) -> Iterator[Place]:
    """The reads of an attribute, on whatever may be one of some classes or an instance of one."""
    family = {
        relative
        for cls in classes
        for heir in (cls, *subclasses(program, cls))
        for relative in known_ancestors(program, heir)
    }
    users = _users(program, classes[0].module.scope, name)
    for scope in dict.fromkeys((*users, *program.project.scopes_with("store:" + name))):
        for read_id, read in scope.each(scope.body.reads, v.Attr):
            if read.name == name and any(
                type(atom) is Unknown
                or (isinstance(atom, (Instance, ClassValue)) and atom.cls in family)
                for atom in type_of(program, scope, read.base)
            ):
                yield scope, read_id


def _users(program: Program, home: Scope, name: str) -> Iterator[Scope]:
    """The scopes that may mention a name of `home`."""
    if home.kind != "module":
        yield from home.walk()
        return
    yield from program.project.scopes_with("use:" + name)
    if not home.module.in_project:
        for module in _library_modules(program, home.module, name):
            yield from mentioning(module.scope, name)


def _library_modules(program: Program, home: Module, name: str) -> Iterator[Module]:
    yield home
    for dotted in program.libraries.modules_naming(home.name.partition(".")[0], name):
        found = find_library(program, dotted) if dotted != home.name else None
        if found and (module := load(program, found.source_path, found)):
            yield module


def project_classes(program: Program, scope: Scope, value_id: Id) -> list[Scope]:
    """The project's classes that a value is, or is an instance of."""
    return [
        atom.cls
        for atom in plain_type_of(program, scope, value_id)
        if isinstance(atom, (Instance, ClassValue)) and atom.cls.module.in_project
    ]


def own_callees(program: Program, scope: Scope, call_id: Id) -> list[CallSite]:
    """The project's functions that a call may run."""
    call = scope.get(call_id, v.Call)
    sites = callees(program, scope, call_id) if call and may_be_own(program, scope, call) else ()
    return [site for site in sites if site.callee.module.in_project]


def may_be_own(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a call is worth resolving, which for a library's means reading the library."""
    func = scope.values[call.func]
    if type(func) is v.Local:
        return True
    name = spelled_name(scope, call)
    return bool(name and program.project.paths_with("def:" + name))
