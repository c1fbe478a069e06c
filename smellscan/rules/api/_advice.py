"""What to write instead of a member that does not exist."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.absence.doubts import MembersTable
from smellscan.core.errors import nearest
from smellscan.program.names.imports import Importable, entries, files_of, find_library
from smellscan.program.names.resolution import Binding, exported_names, module_symbols, star_imports
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.scope import Module
from smellscan.program.types.classes import ancestor_names, known_ancestors, public_names
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Modelled, Super
from smellscan.program.types.stores import self_stores

_MAX_MODULES_TRIED = 8


class Advice(Struct, frozen=True):
    """The help, and the name to rewrite to if there is one."""

    text: str
    name: str = ""
    module: str = ""  # where `name` is, if not on the same owner
    is_exact: bool = False


def advise(program: Program, atom: Atom, name: str) -> Advice:
    """A documented replacement, else where the name really is, else the nearest real name."""
    table = program.knowledge.load(MembersTable)
    for owner in _owner_names(program, atom):
        renamed = table.renames.get(f"{owner}.{name}")
        if renamed:
            home, _, new = renamed.rpartition(".")
            return Advice(f"use `{renamed}`", new, "" if home == owner else home, is_exact=True)
        if f"{owner}.{name}" in table.replacements:
            return Advice("use " + table.replacements[f"{owner}.{name}"])
    if type(atom) is Function:
        return Advice(f"call it first: `{atom.scopes[-1].name}().{name}`")
    if type(atom) is Importable:
        if advice := _other_version(program, atom, name):
            return advice
        if home := _home(program, atom, name):
            return Advice(f"`{name}` is in `{home}`", name, home)
    wanted = (one for one in _member_names(program, atom) if one[:1] != "_" or name[:1] == "_")
    match = nearest(name, set(wanted) - {name}, cutoff=0.66)
    if match is None:
        return Advice("")
    # Rewriting to a name that differs by a whole word would turn a loud failure into a quiet one.
    return Advice(f"did you mean `{match}`?", nearest(name, [match], cutoff=0.85) or "")


def public_path(program: Program, atom: Atom) -> tuple[str, str] | None:
    """For a library's module or class: the module to import, and the expression that gives it."""
    if type(atom) is Importable:
        return None if atom.in_project else (atom.name, atom.name)
    if not isinstance(atom, (Instance, ClassValue)) or atom.cls.module.in_project:
        return None
    cls = atom.cls
    parts = cls.module.name.split(".")
    for name in (parts[0].lstrip("_"), *(".".join(parts[:n]) for n in range(1, len(parts) + 1))):
        importable = find_library(program, name)
        symbols = module_symbols(program, importable, cls.name) if importable else ()
        if any(type(one) is Binding and one.defined is cls for one in symbols):
            is_stub_only = cls.module.is_stub and (cls.name[0] == "_" or cls.name.isupper())
            return None if is_stub_only else (name, f"{name}.{cls.name}")
    return None


def _owner_names(program: Program, atom: Atom) -> list[str]:
    if type(atom) is Importable:
        return [atom.name]
    if isinstance(atom, (Instance, ClassValue)):
        return [*public_names(atom.cls), *sorted(ancestor_names(program, atom.cls))]
    return []


def _other_version(program: Program, importable: Importable, name: str) -> Advice | None:
    environment = program.libraries.environment
    for module in files_of(program, importable) if importable.is_stdlib else ():
        scope = module.scope
        bindings = scope.body.bindings.get(name, ()) if module.is_stub else ()
        if any(not is_live(environment, scope, scope.values[one]) for one in bindings):
            text = "only other versions of Python have it"
            if importable.name == "typing":
                return Advice(f"{text}; `typing_extensions` has it for all")
            return Advice(text)
    return None


def _home(program: Program, importable: Importable, name: str) -> str:
    """Another module of the same package that defines or exports a name."""
    if importable.in_project:
        scopes = program.project.scopes_with("def:" + name)
        homes = [one.module.name for one in scopes if one.parent and not one.parent.parent]
        return homes[0] if len(homes) == 1 else ""
    naming = program.libraries.modules_naming(importable.name.partition(".")[0], name)
    public = sorted((one for one in naming if "._" not in one), key=lambda one: one.count("."))
    for candidate in public[:_MAX_MODULES_TRIED]:
        other = find_library(program, candidate)
        for module in files_of(program, other) if other and other != importable else ():
            is_defined = any(not one.outer.parent for one in module.scopes_with("def:" + name))
            is_exported = name in (exported_names(program, module) or ())
            is_reexported = any(f"{name} as {name}" in line for line in module.lines)
            if other and (is_defined or is_exported or is_reexported):
                return candidate if module_symbols(program, other, name) else ""
    return ""


def _member_names(program: Program, atom: Atom) -> Iterator[str]:
    if isinstance(atom, Modelled):
        yield from atom.member_names(program)
    elif type(atom) is Importable:
        yield from entries(program, atom)
        for module in list(files_of(program, atom))[:1]:
            yield from _module_names(program, module, set())
    elif isinstance(atom, (Instance, ClassValue, Super)):
        for cls in known_ancestors(program, atom.cls):
            yield from cls.body.bindings
            keys = cls.module.facts.index if cls.module.in_project else ()
            stored = (key.removeprefix("store:") for key in keys if key.startswith("store:"))
            yield from (name for name in stored if self_stores(program, cls, name))


def _module_names(program: Program, module: Module, seen: set[Module]) -> Iterator[str]:
    seen.add(module)
    exported = exported_names(program, module)
    yield from exported or module.scope.body.bindings
    for _, source in () if exported else star_imports(program, module.scope):
        for inner in list(files_of(program, source))[:1] if source else ():
            if inner not in seen:
                yield from _module_names(program, inner, seen)
