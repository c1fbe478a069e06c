"""Closed sets of options that are kept as data: in the knowledge table, or by the library."""

import re
from collections.abc import Iterator

from smellscan.absence.library_search import package_of
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD, constants, overlap, patterns
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.boto3.table import AWS_CLIENT_MAKERS, AWS_RESOURCE_MAKERS, AwsTable
from smellscan.program.names.resolution import (
    Binding,
    defined_scopes,
    library_symbols,
    reference_symbols,
    source_twins,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.model import Atom
from smellscan.rules.api._calls.binding import Fault, Place, Problem
from smellscan.rules.api._calls.consumers import callee_scope, consumers_of, table_names
from smellscan.rules.api._calls.folding import Frame
from smellscan.rules.api._calls.knowledge import Options, OptionsTable
from smellscan.rules.api._calls.runtime import (
    calls_library,
    declared_in,
    declared_signatures,
    plugin_packages,
    runtime_order,
    source_module,
    text_of,
)

_QUOTED = regex(r"""["']([A-Za-z][\w -]*)["']""")
_CONSTRAINTS = "_parameter_constraints"
_TAKES_TEXT = ("str", "object", "Options", "Sequence", "Iterable", "Container", "Hashable", "")


def parameter_name(program: Program, atom: Atom, place: Place) -> str:
    """The parameter that an argument fills, or else its keyword."""
    if isinstance(place, str):
        return place
    for signature in reversed(declared_signatures(program, atom)):
        if (number := signature.number_of(place)) is not None:
            return signature.parameters[number].name
    return ""


@query(on_cycle=None)
def table_entry(program: Program, atom: Atom, place: Place) -> Options | None:
    """The table's entry for one argument of a callee."""
    names, by_name = table_names(program, atom), _by_name(program)
    entries = [entry for name in names for entry in by_name.get(name, ())]
    if names and (shared := by_name.get(names[0].partition(".")[0] + ".*")):
        # A keyword that `**kwargs` collects may mean anything, unless it is set as a property.
        consumer, declared = consumers_of(program, atom), declared_signatures(program, atom)
        is_named = any(signature.number_of(place) is not None for signature in declared[-1:])
        entries += shared if is_named or (consumer and consumer.setters) else ()
    name = parameter_name(program, atom, place) if entries else ""
    return next((entry for entry in entries if name in entry.parameters), None)


def is_service_name(program: Program, atom: Atom, place: Place) -> bool:
    """Whether an argument is the service that boto3 is to make a client or a resource for."""
    makers = {*AWS_CLIENT_MAKERS, *AWS_RESOURCE_MAKERS}
    return place in (0, "service_name") and not makers.isdisjoint(table_names(program, atom))


@query(on_cycle=False)
def is_listed(program: Program, atom: Atom, place: Place) -> bool:
    """Whether data, and not the callee's code, says what an argument may be."""
    scope = callee_scope(atom)
    if scope is None or scope.module.in_project:
        return False
    if table_entry(program, atom, place) or is_service_name(program, atom, place):
        return True
    name = parameter_name(program, atom, place) if package_of(scope) == "sklearn" else ""
    return bool(name and _constrained(program, scope, name))


def listed_problem(program: Program, atom: Atom, place: Place, value: str) -> Problem | None:
    """How a value is outside the set that is listed for an argument, if it is."""
    scope = callee_scope(atom)
    if scope is None or not (declared := declared_signatures(program, atom)):
        return None
    if is_service_name(program, atom, place):
        accepted, reason = _services(program, scope.name == "resource", value)
    elif entry := table_entry(program, atom, place):
        is_allowed = value in entry.values or _is_allowed(program, scope, entry, value)
        accepted, reason = () if is_allowed else _values(program, entry, value), ""
        if accepted and value not in accepted and _is_registered(program, scope, entry, value):
            return None
    else:
        accepted = _constrained(program, scope, parameter_name(program, atom, place))
        reason = "scikit-learn checks it against its parameter constraints" + " in `fit`" * (
            scope.kind == "class"
        )
    if not accepted or value in accepted:
        return None
    return Problem(Fault.OPTION, (), declared[-1], accepted, reason=reason)


@query(on_cycle={})
def _by_name(program: Program) -> dict[str, list[Options]]:
    found: dict[str, list[Options]] = {}
    for entry in program.knowledge.load(OptionsTable).options:
        for name in entry.functions:
            found.setdefault(name, []).append(entry)
    return found


def _services(program: Program, is_resource: bool, value: str) -> tuple[tuple[str, ...], str]:
    from smellscan.frameworks.boto3.clients import service_models

    paths_with = program.project.paths_with
    loaders = {*paths_with("import:boto3"), *paths_with("import:botocore")}
    has_own_models = paths_with("text:AWS_DATA_PATH") or loaders & {*paths_with("use:search_paths")}
    if has_own_models or value in program.knowledge.load(AwsTable).service_aliases:
        return (), ""
    names = service_models(program).names("boto3" if is_resource else "botocore")
    kind = "resource" if is_resource else "service"
    return tuple(names), f"no {kind} model of that name is installed"


def _values(program: Program, entry: Options, value: str) -> tuple[str, ...]:
    """The values of an entry, with those of the installed release; empty if `value` may do."""
    words = list(entry.values)
    for name in entry.quoted_in:
        found = program.libraries.find(name)
        if not (found and found.source):
            return ()
        words += _QUOTED.findall("\n".join(program.libraries.lines(found.source)))
    if entry.ignores_case and value.lower() in map(str.lower, words):
        return ()
    return tuple(dict.fromkeys(words))


def _is_allowed(program: Program, callee: Scope, entry: Options, value: str) -> bool:
    if entry.ignores_case and value.lower() in map(str.lower, entry.values):
        return True
    if entry.pattern and re.fullmatch(entry.pattern, value):
        return True
    if any(calls_library(program, package_of(callee), name) for name in entry.extended_by):
        return True
    # Another version may know more values than the table, and would then name them.
    scopes = [callee] + [
        one for name in entry.defined_in for one in defined_scopes(library_symbols(program, name))
    ]
    texts = (text_of(one) for scope in scopes for one in (scope, *source_twins(program, scope)))
    return bool(entry.defined_in) and any(
        f'"{value}"' in text or f"'{value}'" in text for text in texts
    )


def _is_registered(program: Program, callee: Scope, entry: Options, value: str) -> bool:
    """Whether an installed package that extends the callee's library has the value, or builds it.

    It need not be imported by the project: another package or an entry point may load it.
    """
    naming = program.libraries.modules_naming
    return any(
        naming(package, value) or _builds(program, module, value)
        for package in (plugin_packages(program, package_of(callee)) if entry.extended_by else ())
        for extender in entry.extended_by
        for module in naming(package, extender)
    )


@query(on_cycle=False)
def _builds(program: Program, name: str, value: str) -> bool:
    """Whether a module puts together a string that starts with some text and may be the value."""
    module = source_module(program, name)
    if module is None or not any(
        f'"{value[:2]}' in line.replace("'", '"') for line in module.lines
    ):
        return False
    return any(
        WILDCARD in pattern[2:]
        and WILDCARD not in pattern[:2]
        and overlap({value}, frozenset({pattern}))
        for scope in module.scopes
        for number, built in enumerate(scope.values)
        if isinstance(built, (v.FString, v.Binary))
        for pattern in patterns(constants(program, scope, number))
    )


@query(on_cycle=())
def _constrained(program: Program, scope: Scope, name: str) -> tuple[str, ...]:
    """The strings that scikit-learn's constraints allow for a parameter; empty if any may do."""
    if scope.kind == "class":
        declared = declared_in(program, runtime_order(program, scope), _CONSTRAINTS)
        symbols = declared[1] if declared else ()
        places = [(one.scope, one.id) for one in symbols if type(one) is Binding]
    else:
        calls = scope.outer.each(scope.header.decorators, v.Call)
        places = [
            (scope.outer, call.args[0])
            for number, call in calls
            if scope.outer.last_name(number) == "validate_params" and call.args
        ]
    found = list(_constraints(program, *places[0], name)) if len(places) == 1 else []
    return _allowed(program, *found[-1]) if found else ()


def _constraints(
    program: Program, scope: Scope, table: Id, name: str
) -> Iterator[tuple[Scope, Id]]:
    """Each entry for a name in a dict and those spread into it; NONE where there may be one."""
    display = scope.get(scope.origin(table), v.DictDisplay)
    is_edited = scope.kind == "class" and any(
        scope.path(getattr(value, "base", NONE)) == _CONSTRAINTS for value in scope.values
    )
    if display is None or (
        is_edited
        and sum(scope.literal(n) == name for n in range(len(scope.values)))
        > sum(scope.literal(key) == name for key in display.keys)
    ):
        yield scope, NONE
        return
    for key, item in zip(display.keys, display.items, strict=True):
        if key == NONE:
            symbols = reference_symbols(program, scope, item)
            if len(symbols) == 1 and type(symbols[0]) is Binding:
                yield from _constraints(program, symbols[0].scope, symbols[0].id, name)
            else:
                yield scope, NONE
        elif scope.literal(key) == name:
            yield scope, item


def _allowed(program: Program, scope: Scope, constraints: Id) -> tuple[str, ...]:
    display = scope.get(constraints, v.Display)
    names: list[str] = []
    for item in display.items if display else ():
        call = scope.get(item, v.Call)
        if call and scope.last_name(item) == "Hidden" and call.args:
            item, call = call.args[0], scope.get(call.args[0], v.Call)
        if call and scope.last_name(item) == "StrOptions" and call.args:
            members = Frame(program, scope, {}).members(call.args[0])
            if members is None:
                return ()
            names += map(str, members)
        elif const := scope.get(item, v.Const):
            if const.value in ("no_validation", "missing_values"):
                return ()
        elif scope.last_name(item) in (*_TAKES_TEXT, "MissingValues"):
            return ()
    return tuple(names)
