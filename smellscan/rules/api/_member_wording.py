"""What is said of an absent member, and the edit that would mend it."""

from msgspec.structs import replace

from smellscan.absence.probes import names_member
from smellscan.core.location import Location
from smellscan.core.repair import AddImport, Repair, Replace
from smellscan.facts import values as v
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Modelled,
    Super,
)
from smellscan.rules.api._advice import Advice, advise
from smellscan.rules.evidence import (
    describe,
    provider,
)


def absence_message(program: Program, atom: Atom, name: str) -> str:
    """Names the owner, and the release if it is a library's."""
    if isinstance(atom, Modelled):
        return f"{atom.describe()} of {provider(program, atom.package)} has no `{name}`"
    if type(atom) is Importable and not atom.in_project:
        return f"{provider(program, atom.name)} has no `{atom.name}.{name}`"
    if type(atom) is Super:
        return f"no base of `{atom.cls.name}` has `{name}`"
    if isinstance(atom, (Instance, ClassValue)):
        cls = atom.cls
        if cls.module.in_project or cls.module.name == "builtins":
            return f"`{cls.name}` has no `{name}`"
        return f"{provider(program, cls.module.name)} has no `{cls.name}.{name}`"
    if type(atom) is Function:
        return f"`{atom.scopes[-1].name}` is a function, which has no `{name}`"
    return f"{describe(atom)} has no `{name}`"


def advice_here(program: Program, scope: Scope, owner: Atom, name: str) -> Advice:
    """A module that names the replacement too knows of both versions, and may need the old one."""
    advice = advise(program, owner, name)
    if advice.is_exact and names_member(program, scope.module, owner, advice.name, advice.module):
        return replace(advice, is_exact=False)
    return advice


def read_repair(scope: Scope, value: v.Attr, advice: Advice) -> Repair | None:
    """Rewrites an attribute to the advised name."""
    if not advice.name:
        return None
    if not advice.module:
        edit = Replace(scope.head(value), advice.name)
        return Repair(f"Use `{advice.name}`", (edit,), safe=advice.is_exact)
    dotted = f"{advice.module}.{advice.name}"
    edits = Replace(scope.location(value), dotted), AddImport(advice.module)
    return Repair(f"Use `{dotted}`", edits, safe=advice.is_exact)


def import_repair(
    scope: Scope, value: v.Imported, location: Location, advice: Advice
) -> Repair | None:
    """Imports the advised name, under the one that the file uses."""
    if not advice.name:
        return None
    alias = scope.source(value).split()[-1]
    is_aliased = alias != value.name
    if not advice.module:
        text = advice.name if is_aliased else f"{advice.name} as {alias}"
        return Repair(f"Import `{advice.name}`", (Replace(location, text),), safe=advice.is_exact)
    statement = scope.body.statements[scope.statement_of(scope.values.index(value))]
    if len(statement.operands) > 1:
        return None
    text = f"from {advice.module} import {advice.name}" + f" as {alias}" * (alias != advice.name)
    edit = Replace(scope.location(statement), text)
    return Repair(f"Import it from `{advice.module}`", (edit,), safe=advice.is_exact)
