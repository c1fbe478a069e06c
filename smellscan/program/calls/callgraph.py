"""The call graph, and the names by which knowledge tables know what is called."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite, sites_of_call, sites_of_function
from smellscan.program.names.imports import Importable, absolute_name
from smellscan.program.names.resolution import Binding, Unresolved, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, public_names
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Super, Unknown


def callees(program: Program, scope: Scope, call_id: Id) -> list[CallSite]:
    """The functions that a call may run, the project's overrides included."""
    return sites_of_call(evaluators(program)[1], scope, call_id)


def callers(program: Program, function: Scope) -> tuple[CallSite, ...]:
    """The project's calls that are seen to reach a function, in a fixed order."""
    return sites_of_function(evaluators(program)[1], function)


def shipped_callers(program: Program, function: Scope) -> tuple[CallSite, ...]:
    """`callers` outside tests. Those in tests, which are often the most, are not resolved."""
    return sites_of_function(evaluators(program)[1], function, False)


@query(on_cycle=())
def project_calls(program: Program, scope: Scope) -> tuple[CallSite, ...]:
    """A scope's calls to the project's own functions."""
    return tuple(
        site
        for call_id in scope.body.calls
        for site in callees(program, scope, call_id)
        if site.callee.module.in_project
    )


@query(on_cycle=frozenset())
def dotted_names(program: Program, scope: Scope, value_id: Id) -> frozenset[str]:
    """The names of what a reference denotes, or of what a call is to, installed or not.

    They are: the path by which it was imported ("os.path.join", "builtins.open"); its full name;
    and "package.Class.member" for each class that the receiver derives from ("redis.Redis.get").
    In a package that is not installed calls are left out: "psycopg.connect.cursor.execute".
    """
    call = scope.get(value_id, v.Call)
    value_id = call.func if call else value_id
    names = set(import_paths(program, scope, value_id))
    for atom in type_of(program, scope, value_id):
        names.update(_atom_names(atom))
    attribute = scope.get(value_id, v.Attr)
    if attribute:
        owners = class_names(program, scope, attribute.base)
        names.update(f"{owner}.{attribute.name}" for owner in owners)
    return frozenset(names)


def class_names(program: Program, scope: Scope, value_id: Id) -> frozenset[str]:
    """The names of every class that a value may be, or be an instance of, and of their bases."""
    names: set[str] = set()
    for atom in type_of(program, scope, value_id):
        if isinstance(atom, (Instance, ClassValue, Super)):
            names |= ancestor_names(program, atom.cls)
        elif type(atom) is Unknown:
            names.update(public_names(Unresolved(atom.name)))
    return frozenset(names)


def _atom_names(atom: Atom) -> tuple[str, ...]:
    if type(atom) is Function:
        return public_names(atom.scopes[-1])
    if type(atom) is ClassValue:
        return public_names(atom.cls)
    if type(atom) is Unknown:
        return public_names(Unresolved(atom.name))
    return (atom.name,) if type(atom) is Importable else ()


def import_paths(program: Program, scope: Scope, value_id: Id) -> Iterator[str]:
    """The dotted paths by which the file itself imports a reference. No type is asked for."""
    value = scope.values[value_id]
    if type(value) is v.Attr:
        yield from (f"{base}.{value.name}" for base in import_paths(program, scope, value.base))
    elif isinstance(value, (v.Local, v.Outer)):
        holder = scope
        while value.name not in holder.body.bindings and holder.parent:
            holder = holder.parent
        for _, bound in holder.each(holder.body.bindings.get(value.name, ()), v.Bound):
            imported = holder.get(bound.value, v.Imported) if bound.value != NONE else None
            if imported and imported.binds_root:
                yield imported.module.partition(".")[0]
            elif imported:
                yield ".".join(filter(None, (absolute_name(scope.module, imported), imported.name)))
        if value.name not in holder.body.bindings:
            for symbol in reference_symbols(program, scope, value_id):
                if type(symbol) is Binding:
                    yield f"{symbol.scope.full_name}.{symbol.name}"
