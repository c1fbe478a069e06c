"""Decides whether a type has a name."""

from collections.abc import Iterator
from enum import Enum

from smellscan.absence.doubts import Doubt, MembersTable, Wanted
from smellscan.absence.hooks import maker_of
from smellscan.absence.library_search import has_line, package_of
from smellscan.absence.proofs import doubt
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.graphs import importing_scopes
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import member_type
from smellscan.program.types.model import Atom, Instance, Type, Unknown, Why, without_none
from smellscan.program.types.results import COROUTINE


class Outcome(Enum):
    """The two answers that are not a reason for giving none."""

    FOUND = "found"
    ABSENT = "absent"


Verdict = Outcome | Why | Doubt


def judge(
    program: Program,
    module: Module,
    owners: Type,
    name: str,
    *,
    is_called: bool = False,
    read: tuple[Scope, v.Attr] | None = None,
) -> Verdict:
    """Whether a name exists on a type, as seen from one of the project's modules."""
    spellings = list(_spellings(name, read[0] if read else None))
    for spelling in spellings:
        if verdict := first_look(program, owners, spelling):
            return verdict
    fetched_in = read[0] if read and _is_just_fetched(program, *read, owners) else None
    for spelling in spellings:
        wanted = Wanted(
            spelling, is_called, module.is_test, imported_packages(program, module), fetched_in
        )
        for atom in without_none(owners):
            if found := doubt(program, atom, wanted):
                return found
    is_added = any(_is_registered(program, atom, name) for atom in owners)
    return Doubt.REGISTERED if is_added else Outcome.ABSENT


def first_look(program: Program, owners: Type, name: str) -> Verdict | None:
    """The verdict, unless every alternative seems to lack the name."""
    plain = evaluators(program)[0]
    verdict: Verdict | None = Why.NONE
    for atom in owners:
        if type(atom) is Unknown:
            return atom.why
    for atom in without_none(owners):
        found = member_type(plain, atom, name)
        if found is not None:
            first = found[0] if len(found) == 1 else None
            is_guess = type(first) is Unknown and first.why is Why.UNREADABLE_BASE
            return Why.UNREADABLE_BASE if is_guess else Outcome.FOUND
        if type(atom) is Instance and atom.cls.full_name == COROUTINE:
            return Why.OTHER  # the fault is the missing `await`
        verdict = None
    return verdict


def _is_registered(program: Program, owner: Atom, name: str) -> bool:
    """By the project, or by a package that it imports beside the owner's."""
    project, table = program.project, program.knowledge.load(MembersTable)
    names = ancestor_names(program, owner.cls) if type(owner) is Instance else ()
    for dotted in table.registrars.keys() & ([owner.name] if type(owner) is Importable else names):
        registrar = table.registrars[dotted]
        if any(
            name in map(scope.literal, scope.arguments(call))
            for scope in project.scopes_with("call:" + registrar)
            for _, call in scope.calls_named(registrar)
        ):
            return True
        users = map(project.module, project.paths_with("import:" + dotted.partition(".")[0]))
        packages = {it for user in users if user for it in imported_packages(program, user)}
        if any(
            not library.is_stdlib
            and has_line(program, library.name, name, rf"(?:{registrar}\(|^)\s*[\"']{name}[\"']")
            and program.libraries.modules_naming(library.name, registrar)
            for library in filter(None, map(program.libraries.find, sorted(packages)))
        ):
            return True
    return False


def _is_just_fetched(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    """Whether the base of a read comes straight from a call of the framework that built it."""
    call_id = scope.origin(read.base)
    if awaited := scope.get(call_id, v.Await):
        call_id = awaited.value
    makers = {
        maker_of(program, one.cls) if type(one) is Instance else None
        for one in without_none(owners)
    }
    maker = makers.pop() if len(makers) == 1 else None
    if maker is None or scope.get(call_id, v.Call) is None:
        return False
    packages = {
        package_of(site.callee)
        for site in callees(program, scope, call_id)
        if site.callee.name != "__init__"
    }
    return packages == {maker.roots[0].partition(".")[0]}


def _spellings(name: str, scope: Scope | None) -> Iterator[str]:
    """In a class `C`, the compiler turns `__x` into `_C__x`. Facts hold names as written."""
    yield name
    if name.endswith("__") or not name.startswith("_"):
        return
    while scope and scope.kind != "class":
        scope = scope.parent
    if not name.startswith("__"):
        yield from (name[at:] for at in range(2, len(name)) if name.startswith("__", at))
    elif scope:
        yield f"_{scope.name.lstrip('_')}{name}"


@query(on_cycle=())
def imported_packages(program: Program, module: Module) -> tuple[str, ...]:
    """The top-level packages that a module imports."""
    names = {
        value.module.partition(".")[0]
        for scope in importing_scopes(module)
        for _, value in scope.each(scope.body.imports, v.Imported)
        if not value.level
    }
    return tuple(sorted(names))
