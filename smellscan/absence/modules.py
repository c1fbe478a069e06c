"""Proves that a module lacks a name."""

import re
from collections.abc import Iterator

from smellscan.absence.computed import computed_globals
from smellscan.absence.doubts import (
    Doubt,
    MembersTable,
    Wanted,
    is_bound_on_some_platform,
    may_be_compiled_in,
)
from smellscan.absence.fallbacks import could_supply
from smellscan.absence.library_search import (
    has_line,
    is_assigned_in,
    is_in_binary,
    is_injected,
    package_of,
)
from smellscan.absence.stores import store_doubt
from smellscan.dataflow.conditions.reachability import bound_for_type_checkers
from smellscan.dataflow.evaluate import ANYTHING, overlap
from smellscan.facts import values as v
from smellscan.program.names.imports import Importable, files_of, imported_module, submodule
from smellscan.program.names.resolution import is_private_import, own_symbols
from smellscan.program.names.stars import exported_names, exports_by_call, star_imports
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import evaluators
from smellscan.program.types.model import Function
from smellscan.program.types.symbols import symbols_type


@query(on_cycle=Doubt.UNREADABLE)
def module_doubt(program: Program, importable: Importable, wanted: Wanted) -> Doubt | None:
    """None if no file of a module shows a name, and nothing could add it."""
    table, name = program.knowledge.load(MembersTable), wanted.name
    modules = list(files_of(program, importable))
    has_source = any(not one.is_stub for one in modules)
    if importable.is_stdlib and modules and not has_source:
        aliased = (
            one for it in _star_sources(program, modules[0]) for one in files_of(program, it)
        )
        # `os.path` is another module, and has all that the source of that one imports.
        if any(not one.is_stub and name in one.scope.body.bindings for one in aliased):
            return Doubt.ELSEWHERE
    if (
        not modules
        or importable.is_guess
        or (not has_source and may_be_compiled_in(program, modules[0], name))
    ):
        return Doubt.UNREADABLE
    if importable.name.partition(".")[0] in table.open:
        return Doubt.OPEN
    if f"{importable.name}.{name}" in table.run_time:
        return Doubt.RUN_TIME
    is_mistake = table.lists_as_mistake([importable.name], name)
    # A stub with a `__getattr__` says that it is incomplete.
    has_full_stub = any(m.is_stub and "__getattr__" not in m.scope.body.bindings for m in modules)
    for module in modules:
        is_stubbed = has_full_stub and not module.is_stub
        is_stubbed |= is_mistake and not _mentions(module, name)
        found = _namespace_doubt(program, module, name, is_stubbed, has_source, set())
        if found:
            return found
    if found := store_doubt(program, importable, wanted):
        return found
    is_third_party = not importable.in_project and not importable.is_stdlib
    package = importable.name.partition(".")[0]
    if is_third_party and any("sys.meta_path" in line for line in modules[-1].lines):
        return Doubt.HOOK
    if is_third_party and _promises(program, modules[-1], name):
        return Doubt.COMPUTED
    if is_third_party and not is_mistake and _is_tabled(program, modules[-1], name):
        return Doubt.HOOK
    if is_third_party and not is_mistake and is_injected(program, modules[-1], name):
        return Doubt.UNREADABLE
    is_assigned = is_third_party and not is_mistake and is_assigned_in(program, package, name)
    return Doubt.STORED if is_assigned else None


def _promises(program: Program, module: Module, name: str) -> bool:
    """A released module that lists a name in its `__all__` gets it somehow, or `import *` fails."""
    return not module.is_stub and name in (exported_names(program, module) or ())


def _is_tabled(program: Program, module: Module, name: str) -> bool:
    """Whether a library's module has a name as text, for a hook that cannot be read to serve."""
    top = module.scope
    if module.is_stub or "__getattr__" in top.body.bindings:
        return False
    if _is_given_hook(program, module):
        return has_line(program, package_of(top), name, rf"[\"']{name}[\"']|\b{name}=")
    return any(text.value == name for _, text in top.every(v.Const))


def _is_given_hook(program: Program, module: Module) -> bool:
    """Whether it gets a `__getattr__` in another way than by binding one."""
    is_declared_global = "global:__getattr__" in module.facts.index
    return is_declared_global or "__getattr__" in computed_globals(program, module)


def is_only_for_type_checkers(program: Program, importable: Importable, name: str) -> bool:
    """Whether a module shows a name under `if TYPE_CHECKING` alone, and so lacks it when run."""
    if importable.stub_path or importable.is_guess:
        return False
    module = next(iter(files_of(program, importable)), None)
    if module is None or name not in bound_for_type_checkers(program, module):
        return False
    return not (
        "__getattr__" in module.scope.body.bindings
        or "global:" + name in module.facts.index
        or "global:*" in module.facts.index
        or _is_given_hook(program, module)
        or any(_calls_given_name(module))
        or star_imports(program, module.scope)
        or submodule(program, importable, name)
        or store_doubt(program, importable, Wanted(name))
        or (not module.in_project and is_assigned_in(program, package_of(module.scope), name))
    )


def _calls_given_name(module: Module) -> Iterator[v.Call]:
    """Those that get a module's name and more, as one does that replaces it by a lazy copy."""
    top = module.scope
    return (
        call
        for _, call in top.calls()
        if len(call.args) + len(call.keywords) > 1 and "__name__" in map(top.path, call.args)
    )


def _has_entry_installed(module: Module, name: str) -> bool:
    """Whether a call gets the module's name and a dict with an entry for this one."""
    top = module.scope
    return any(
        name in map(top.literal, table.keys)
        for call in _calls_given_name(module)
        for _, table in top.each([*map(top.origin, top.arguments(call))], v.DictDisplay)
    )


def _namespace_doubt(
    program: Program,
    module: Module,
    name: str,
    is_stubbed: bool,
    has_source: bool,
    seen: set[Module],
) -> Doubt | None:
    """What one file, and those that it imports `*` from, may add. A stub outranks guesswork."""
    is_first = not seen
    seen.add(module)
    scope = module.scope
    exported = None if is_first else exported_names(program, module)
    if exported is not None and name not in exported:
        return None
    if not is_private_import(module, name) and is_bound_on_some_platform(program, scope, name):
        return Doubt.ELSEWHERE
    if module.facts.problem or is_in_binary(program, module, name, is_module_level=True):
        return Doubt.UNREADABLE
    if exports_by_call(module) and any(
        type(w) is v.Keyword and w.name == name for w in scope.values
    ):
        return Doubt.COMPUTED
    if is_first and _has_entry_installed(module, name):
        return Doubt.HANDED_OVER
    computed = computed_globals(program, module)
    if overlap({name}, computed - ANYTHING if is_stubbed else computed):
        return Doubt.COMPUTED
    if is_first and not (module.is_stub and has_source) and _module_supplies(program, module, name):
        return Doubt.HOOK
    for source in _star_sources(program, module):
        for inner in files_of(program, source):
            is_stubbed_too = is_stubbed or bool(source.stub_path)
            if inner not in seen and (
                found := _namespace_doubt(program, inner, name, is_stubbed_too, has_source, seen)
            ):
                return found
    return None


def _star_sources(program: Program, module: Module) -> Iterator[Importable]:
    """The modules that one imports `*` from, on any platform."""
    scope = module.scope
    for _, value in scope.each(scope.body.imports, v.Imported):
        is_possible = value.name == "*" and is_live(program, scope, value, any_platform=True)
        if is_possible and (source := imported_module(program, module, value)):
            yield source


def _mentions(module: Module, name: str) -> bool:
    if module.in_project:
        return "text:" + name in module.facts.index
    return any(map(re.compile(rf"\b{re.escape(name)}\b").search, module.lines))


def _module_supplies(program: Program, module: Module, name: str) -> bool:
    if "__getattr__" not in module.scope.body.bindings:
        return module.in_project and _is_given_hook(program, module)
    top = module.scope
    if any(one.module == "lazy_loader" for _, one in top.each(top.body.imports, v.Imported)):
        return _mentions(module, name)  # it serves only the names that it is given
    symbols = own_symbols(program, module.scope, "__getattr__")
    return any(
        type(atom) is not Function or could_supply(program, atom.scopes[-1], name)
        for atom in symbols_type(evaluators(program)[0], symbols)
    )
