"""What to write instead of a member that does not exist."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from smellscan.absence.doubts import MembersTable
from smellscan.core.spelling import suggest
from smellscan.facts import values as v
from smellscan.frameworks.boto3.table import is_aws_object
from smellscan.program.names.imports import Importable, entries, files_of, find_library
from smellscan.program.names.resolution import Binding, module_symbols
from smellscan.program.names.stars import exported_names, star_imports
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, known_ancestors, public_names
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Modelled, Super
from smellscan.program.types.stores import self_stores
from smellscan.rules.api._calls.binding import shape_of
from smellscan.rules.api._calls.verdicts import shape_problem
from smellscan.rules.wording import asked, listed

_MAX_MODULES_TRIED = 8

_Use = tuple[Scope, v.Call | None]  # None where the member is read and not called


class Advice(Struct, frozen=True):
    """The help, and the name to rewrite to if there is one."""

    text: str
    name: str = ""
    module: str = ""  # where `name` is, if not on the same owner
    is_exact: bool = False


@query(on_cycle=Advice(""))
def advise(program: Program, atom: Atom, name: str) -> Advice:
    """A documented replacement, else where the name really is, else the likeliest real names."""
    table = program.knowledge.load(MembersTable)
    uses = list(_uses(program, atom, name))
    for owner in _owner_names(program, atom):
        renamed = table.renames.get(f"{owner}.{name}")
        if renamed:
            home, _, new = renamed.rpartition(".")
            holder = atom if home == owner else find_library(program, home)
            # A parameter may have been renamed along with its function.
            named = [(scope, call) for scope, call in uses if call and call.keywords]
            is_exact = not named or bool(holder and _fits(program, holder, new, named))
            return Advice(f"use `{renamed}`", new, "" if home == owner else home, is_exact)
        if f"{owner}.{name}" in table.replacements:
            return Advice("use " + table.replacements[f"{owner}.{name}"])
    if type(atom) is Function:
        return Advice(f"call it first: `{atom.scopes[-1].name}().{name}`")
    if type(atom) is Importable:
        if advice := _other_version(program, atom, name):
            return advice
        if homes := _homes(program, atom, name):
            text = f"`{name}` is in {listed(homes)}"
            holder = find_library(program, homes[0])
            is_ruled_out = holder and _fits(program, holder, name, uses) is False
            return Advice(text) if homes[1:] or is_ruled_out else Advice(text, name, homes[0])
    wanted = _offered(program, atom, name.startswith("_"))
    candidates, fix = suggest(name, wanted, lambda other: _fits(program, atom, other, uses))
    return Advice(asked(candidates), fix)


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


def _uses(program: Program, atom: Atom, name: str) -> Iterator[_Use]:
    """Where the project reads this member, or calls it by a name that it has imported."""
    project = program.project
    for scope in dict.fromkeys(
        (*project.scopes_with("use:" + name), *project.scopes_with("call:" + name))
    ):
        calls = {call.func: call for _, call in scope.calls()}
        for read, value in enumerate(scope.values):
            if type(value) is v.Attr and value.name == name:
                if atom in type_of(program, scope, value.base):
                    yield scope, calls.get(read)
            elif read in calls and type(atom) is Importable and scope.last_name(read) == name:
                yield scope, calls[read]


def _fits(program: Program, owner: Atom, name: str, uses: Sequence[_Use]) -> bool | None:
    """False if a use would be wrong with this member; True if it is seen to take their keywords."""
    member = member_type(evaluators(program)[0], owner, name) or ()
    verdicts = {_suits(program, atom, *use) for atom in member for use in uses}
    return False if False in verdicts else (verdicts == {True} or None)


def _suits(program: Program, member: Atom, scope: Scope, call: v.Call | None) -> bool | None:
    if is_aws_object(member):
        from smellscan.frameworks.boto3.calls import aws_problem
        from smellscan.frameworks.boto3.clients import Operation

        if type(member) is Operation:
            # A request that is wrong as well says nothing against the operation.
            return call is not None and (not aws_problem(program, scope, call, (member,)) or None)
    if type(member) is Function and scope in member.scopes:
        return False  # a function seldom means itself
    if call is None:
        # A method where a value was wanted is always true, and fails nowhere.
        return False if type(member) is Function else None
    if isinstance(member, (Function, ClassValue)):
        binds = shape_problem(program, member, shape_of(scope, call)) is None
        return binds and (bool(call.keywords) or None)
    is_data = type(member) is Instance and not member_type(
        evaluators(program)[0], member, "__call__"
    )
    return False if is_data or type(member) is Importable else None


def _owner_names(program: Program, atom: Atom) -> list[str]:
    if type(atom) is Importable:
        return [atom.name]
    if isinstance(atom, (Instance, ClassValue)):
        return [*public_names(atom.cls), *sorted(ancestor_names(program, atom.cls))]
    return []


def _other_version(program: Program, importable: Importable, name: str) -> Advice | None:
    for module in files_of(program, importable) if importable.is_stdlib else ():
        scope = module.scope
        bindings = scope.body.bindings.get(name, ()) if module.is_stub else ()
        if any(not is_live(program, scope, scope.values[one]) for one in bindings):
            text = "only other versions of Python have it"
            if importable.name == "typing":
                return Advice(f"{text}; `typing_extensions` has it for all")
            return Advice(text)
    return None


def _homes(program: Program, importable: Importable, name: str) -> list[str]:
    """The other modules of the same package that define or export a name."""
    if importable.in_project:
        scopes = program.project.scopes_with("def:" + name)
        return sorted({one.module.name for one in scopes if one.parent and not one.parent.parent})
    homes: list[str] = []
    naming = program.libraries.modules_naming(importable.name.partition(".")[0], name)
    public = sorted((one for one in naming if "._" not in one), key=lambda one: one.count("."))
    for candidate in public[:_MAX_MODULES_TRIED]:
        if any(candidate.startswith(home + ".") for home in homes):
            continue  # where that package has it from
        other = find_library(program, candidate)
        for module in files_of(program, other) if other and other != importable else ():
            is_defined = any(not one.outer.parent for one in module.scopes_with("def:" + name))
            is_exported = name in (exported_names(program, module) or ())
            is_reexported = any(f"{name} as {name}" in line for line in module.lines)
            if other and (is_defined or is_exported or is_reexported):
                homes += [candidate] * bool(module_symbols(program, other, name))
                break
    return homes


@query(on_cycle=frozenset())
def _offered(program: Program, atom: Atom, with_private: bool) -> frozenset[str]:
    return frozenset(
        name for name in member_names(program, atom) if with_private or name[:1] != "_"
    )


def member_names(program: Program, atom: Atom) -> Iterator[str]:
    """The names that an alternative of a type is seen to have."""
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
