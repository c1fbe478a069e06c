"""What a check is about, and the flags that carry its outcome along with that."""

from msgspec import Struct

from smellscan.dataflow.records import record_of
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class Subject(Struct, frozen=True):
    """A variable, or a part of one, as it is spelled, with the assignments that it stands for."""

    path: str
    bindings: frozenset[Id]


def subject_of(scope: Scope, value_id: Id) -> Subject:
    """What a read, a parameter or an assignment is about. The path is empty if it has no name."""
    root = scope.values[value_id]
    if isinstance(root, (v.Param, v.Bound)):
        return Subject(root.name, frozenset([value_id]))
    while isinstance(root, (v.Attr, v.Subscript)):
        root = scope.values[root.base]
    bindings = scope.reaching(root.value) if type(root) is v.Local else ()
    return Subject(scope.path(value_id), frozenset(bindings))


def flagged_pairs(
    program: Program, scope: Scope, flag: Id, subject: Subject
) -> list[tuple[Place, Place]]:
    """Where a flag and the subject travel together, the two as they are at each place they left."""
    bound = min(subject.bindings) if len(subject.bindings) == 1 else NONE
    if scope.get(flag, v.Param) and scope.get(bound, v.Param) and scope.kind == "function":
        return (
            _passed_pairs(program, scope, flag, bound)
            if subject == subject_of(scope, bound)
            else []
        )
    whole, flag_key = _part_of(scope, flag)
    if whole == NONE or bound == NONE:
        return []
    if subject == subject_of(scope, bound):
        other, key = _part_of(scope, scope.origin(bound))
    elif scope.origin(bound) == whole:
        reads = (
            read for read in range(flag, len(scope.values)) if scope.path(read) == subject.path
        )
        other, key = _part_of(scope, next(reads, NONE))
    else:
        return []
    record = record_of(program, scope, whole) if other == whole else None
    missing = (scope, NONE)
    return [
        (layout.entries.get(flag_key, missing), layout.entries.get(key, missing))
        for layout in (record.layouts if record else ())
    ]


@query(on_cycle=[])
def _passed_pairs(
    program: Program, function: Scope, flag: int, piece: int
) -> list[tuple[Place, Place]]:
    """The arguments for two parameters, if some call works out the first from the second."""
    given = [
        (site.scope, site.match().argument(flag), site.match().argument(piece))
        for site in _calls_with_a_test(program, function, flag)
    ]
    is_about_it = any(
        scope.origin(text) in sources(scope, test) for scope, test, text in given if text != NONE
    )
    return [((scope, test), (scope, text)) for scope, test, text in given] if is_about_it else []


@query(on_cycle=())
def _calls_with_a_test(program: Program, function: Scope, flag: int) -> tuple[CallSite, ...]:
    """A function's calls, unless all of them give a parameter a literal or one of their own."""
    sites = callers(program, function)
    flags = (
        site.scope.get(site.scope.origin(site.match().argument(flag)), v.Value) for site in sites
    )
    return (
        sites if any(given and not isinstance(given, (v.Const, v.Param)) for given in flags) else ()
    )


def _part_of(scope: Scope, value_id: Id) -> tuple[Id, object]:
    """The value that one is unpacked or read from, and under which key."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Unpacked and not value.rest:
        return scope.origin(value.value), value.index
    if isinstance(value, (v.Attr, v.Subscript)):
        stored = scope.reaching(value.refined) if value.refined != NONE else ()
        if not any(scope.each(stored, v.Bound)):
            key = value.name if type(value) is v.Attr else scope.literal(value.index)
            return scope.origin(value.base), key
    return NONE, None
