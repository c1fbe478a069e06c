"""A look-up with a fallback, of a name that is never there."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.abstract import is_abstract_method
from smellscan.absence.distrust import second_look
from smellscan.absence.excuses import excuse_for
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome, judge
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.spelling import is_of_another, namesakes, suggest
from smellscan.dataflow.conditions import parts_of_test
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.keys import lacking
from smellscan.dataflow.keys.lasting import is_put_somewhere
from smellscan.dataflow.records import Layout
from smellscan.dataflow.writes.changes import Containers
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.fields import record_decorator
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, without_none
from smellscan.program.types.provenance import is_observed
from smellscan.rules.api._advice import member_names
from smellscan.rules.api._calls.records import is_named_tuple
from smellscan.rules.base import ProgramRule
from smellscan.rules.wording import asked, listed

_PROBES = {"getattr": 3, "hasattr": 2}  # with their number of arguments
_WORDS = (*_PROBES, "get")


class Spared(Reason):
    DEFENSIVE = "defensive"
    ALTERNATIVE = "alternative-read"
    RULED_OUT = "ruled-out"
    TABLE_OF_DEFAULTS = "table-of-defaults"


class _Miss(NamedTuple):
    call_id: Id
    owner: Id
    name: str
    lack: str  # "`Bell` has no `mass`"
    real: list[str]  # the data that the owner has
    made: Evidence
    is_base: bool  # classes outside the project may derive from the owner
    is_record: bool  # the look-up is meant for this one set of fields
    title: str  # what the owner is called
    layouts: tuple[Layout, ...] = ()  # of a dict


class AlwaysDefault(ProgramRule):
    name = "always-default"
    family = "api"
    level = Level.WARNING
    checks_tests = False
    tables = (Containers,)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        for word in filter(scope.calls_named, _WORDS):
            for miss, meant, reason in _judged(program, scope, word):
                if reason:
                    yield self.exempt(reason, scope.head(miss.call_id))
                elif meant or _first(program, scope.module, miss.lack) == (scope, miss.call_id):
                    yield self._finding(scope, miss, meant)

    def _finding(self, scope: Scope, miss: _Miss, meant: list[str]) -> Finding:
        is_test = scope.last_name(miss.call_id) == "hasattr"
        outcome = "this test is always false" if is_test else "this always gives its default"
        return self.finding(
            f"{miss.lack}, so {outcome}",
            scope.head(miss.call_id),
            level=None if meant and scope.module.role is not Role.SCRIPT else Level.NOTE,
            evidence=[miss.made],
            help=asked(meant) or "read what it has, add this one, or drop the look-up",
            subject=miss.name,
        )


def _first(program: Program, module: Module, lack: str) -> tuple[Scope, Id] | None:
    """Where a module is first told of a lack. Later notes would only repeat it."""
    for word in _WORDS:
        for scope in module.scopes_with("call:" + word):
            for miss, _, reason in _judged(program, scope, word):
                if miss.lack == lack and not reason:
                    return scope, miss.call_id
    return None


@query(on_cycle=())
def _judged(
    program: Program, scope: Scope, word: str
) -> tuple[tuple[_Miss, list[str], Reason | None], ...]:
    """The misses among some calls, each with what was likely meant and the reason to spare it."""
    find = _missing_key if word == "get" else _missing_attribute
    misses = (find(program, scope, *call) for call in scope.calls_named(word))
    return tuple((miss, *_verdict(program, scope, miss)) for miss in misses if miss)


def _verdict(program: Program, scope: Scope, miss: _Miss) -> tuple[list[str], Reason | None]:
    alike = namesakes(miss.name, miss.real)
    meant = [other for other in alike if not is_of_another(miss.name, other, miss.title)]
    if miss.layouts and _is_word_of_its_own(program, miss):
        meant = []
    is_test = scope.last_name(miss.call_id) == "hasattr"
    is_wanted = not is_test and (alike or miss.is_record)
    # `hasattr` says that the code does not trust an annotation, so neither may we.
    is_open = miss.is_base or (is_test and not is_observed(program, scope, miss.owner))
    reason: Reason | None = Spared.DEFENSIVE
    if _has_alternative(scope, miss, alike):
        reason = Spared.ALTERNATIVE
    elif _is_ruled_out(program, scope, miss):
        reason = Spared.RULED_OUT
    elif not meant and _restates_defaults(program, scope, miss):
        reason = Spared.TABLE_OF_DEFAULTS
    elif not is_open and (meant or (is_wanted and not _is_made_up_for(scope, miss.call_id))):
        reason = excuse_for(program, scope, scope.values[miss.call_id])
    return meant, reason


def _is_word_of_its_own(program: Program, miss: _Miss) -> bool:
    """Whether a key that looks like a slip is one of other dicts: `content`, beside `context`."""
    is_slip = miss.name.isalpha() and miss.name.islower() and suggest(miss.name, miss.real).fix
    return bool(is_slip) and is_put_somewhere(program, miss.name)


def _missing_attribute(program: Program, scope: Scope, call_id: Id, call: v.Call) -> _Miss | None:
    word = scope.last_name(call_id)
    owner, name = scope.argument(call, 0), scope.literal(scope.argument(call, 1))
    if len(call.args) != _PROBES[word] or not isinstance(name, str) or name.startswith("__"):
        return None
    owners = without_none(type_of(program, scope, owner))
    classes = [atom.cls for atom in owners if type(atom) is Instance and atom.cls.module.in_project]
    if not classes or len(classes) < len(owners):
        return None
    read = v.Attr(call.line, call.col, call.end_line, call.end_col, call.context, owner, name, NONE)
    if (
        judge(program, scope.module, owners, name, read=(scope, read)) is not Outcome.ABSENT
        or second_look(program, scope, read, False)
        or "builtins." + word not in dotted_names(program, scope, call_id)
    ):
        return None
    # What a library's base has, or a method, is not the data that was meant.
    others = {
        other
        for cls in classes
        for base in known_ancestors(program, cls)
        for other in (_methods(base) if base.module.in_project else base.body.bindings)
    }
    members = (other for atom in owners for other in member_names(program, atom))
    real = [other for other in members if other not in others and not other.startswith("__")]
    first = classes[0]
    is_record = word == "getattr" and all(_is_record(program, cls) for cls in classes)
    made = Evidence(f"`{first.name}` is defined here", first.name_location)
    lack = f"`{first.name}` has no `{name}`"
    is_base = bool(scope.method_of_self(owner)) or any(
        type(atom) is Instance and not atom.exact and _is_extended(program, atom.cls)
        for atom in owners
    )
    return _Miss(call_id, owner, name, lack, real, made, is_base, is_record, first.name)


def _is_extended(program: Program, cls: Scope) -> bool:
    return any(is_abstract_method(program, method) for method in cls.children) or (
        not _is_record(program, cls) and bool(subclasses(program, cls))
    )


def _methods(cls: Scope) -> list[str]:
    return [
        method.name
        for method in cls.children
        if not {"property", "cached_property", "setter"} & {*method.decorator_names}
    ]


def _is_record(program: Program, cls: Scope) -> bool:
    is_declared = record_decorator(program, cls) or is_named_tuple(program, cls)
    return bool(is_declared or maker_of(program, cls))


def _missing_key(program: Program, scope: Scope, call_id: Id, call: v.Call) -> _Miss | None:
    method, key = scope.get(call.func, v.Attr), scope.get(scope.argument(call, 0), v.Const)
    if method is None or key is None or not isinstance(key.value, str):
        return None
    making = lacking(program, scope, method.base, key.value)
    real = [other for other in making.keys if isinstance(other, str)] if making else []
    if making is None or not real:
        return None
    first = max(making.layouts, key=lambda layout: len(layout.entries))
    place = first.scope.name_location if first.id == NONE else first.scope.head(first.id)
    made = Evidence(f"its keys are {listed(real)}", place)
    is_result = not (making.parameters or making.is_shared) and first.scope is not scope
    # A `TypedDict` often lists only some of the keys of data that comes from outside.
    is_built = not making.is_declared and (first.id == NONE or first.scope.kind == "function")
    lack = f"`{scope.quote(method.base, 40)}` never has the key {key.value!r}"
    is_record, title = is_result and is_built, scope.last_name(method.base)
    return _Miss(
        call_id, method.base, key.value, lack, real, made, False, is_record, title, making.layouts
    )


def _held(program: Program, scope: Scope, miss: _Miss, value_id: Id) -> list[object]:
    """If a value reads a key of the same dict, the constant that each way of making it gives."""
    found = [
        constant(program, *layout.entries[key]) if key in layout.entries else None
        for owner, key in _looked_up(scope, scope.origin(value_id))
        if key in miss.real and scope.source(owner) == scope.source(miss.owner)
        for layout in miss.layouts
    ]
    return [] if ... in found else found


def _is_ruled_out(program: Program, scope: Scope, miss: _Miss) -> bool:
    """Whether the look-up is in a branch for a kind of dict that is never made, as a failure."""
    for test, outcome in scope.tests(scope.values[miss.call_id]):
        for atom, holds in atoms_of(scope, test, outcome):
            truths = [bool(held) for held in _held(program, scope, miss, atom)]
            compare = scope.get(atom, v.Compare)
            if compare and compare.ops in (["=="], ["is"], ["!="], ["is not"]):
                other, is_equal = (
                    constant(program, scope, compare.operands[1]),
                    compare.ops[0] in ("==", "is"),
                )
                found = _held(program, scope, miss, compare.operands[0]) if other is not ... else []
                truths = [(held == other) == is_equal for held in found]
            if truths and holds not in truths:
                return True
    return False


def _restates_defaults(program: Program, scope: Scope, miss: _Miss) -> bool:
    """Whether it has a default, and those of its neighbours repeat what the dict holds."""
    defaults = {
        at: scope.literal(call.args[1]) for at, call in scope.calls_named("get") if call.args[1:]
    }
    return miss.call_id in defaults and any(
        default and default is not True and default in _held(program, scope, miss, at)
        for at, default in defaults.items()
        if scope.statement_of(at) == scope.statement_of(miss.call_id)
    )


def _is_made_up_for(scope: Scope, call_id: Id) -> bool:
    """Whether a variable is the default, or the result is assigned and then perhaps replaced."""
    call = scope.get(call_id, v.Call)
    if call and scope.get(call.args[-1], v.Local):
        return True
    statement = scope.body.statements[scope.statement_of(call_id)]
    is_assigned = statement.kind == "assign" and statement.operands[0] == call_id
    return is_assigned and any(
        later > at and any(at in scope.reaching(read.value) for _, read in _tested(scope, later))
        for at, bound in scope.each(statement.operands[1:], v.Bound)
        for later in scope.body.bindings.get(bound.name, ())
    )


def _tested(scope: Scope, value_id: Id) -> Iterator[tuple[Id, v.Local]]:
    for test, _ in scope.tests(scope.values[value_id]):
        yield from scope.each(list(parts_of_test(scope, test)), v.Local)


def _has_alternative(scope: Scope, miss: _Miss, alike: list[str]) -> bool:
    """Whether the function reads the similar name too, or a real one where this look-up fails."""
    call, spelled = scope.values[miss.call_id], scope.source(miss.owner)
    reads = [
        (at, name)
        for at in range(len(scope.values))
        for owner, name in _looked_up(scope, at)
        if name in miss.real and scope.source(owner) == spelled
    ]
    if any(name in alike for _, name in reads):
        return True
    choices = [
        value
        for at, value in enumerate(scope.values)
        if (type(value) is v.Logical and value.op == "or")
        or (type(value) is v.Call and _looked_up(scope, at))
        if _holds(value, call)
    ]
    return any(
        any(_holds(choice, scope.values[at]) for choice in choices)
        or any(
            (context.kind, context.value, context.holds) == (Within.TEST, miss.call_id, False)
            for context in scope.contexts(scope.values[at])
        )
        for at, _ in reads
    )


def _looked_up(scope: Scope, value_id: Id) -> list[tuple[Id, object]]:
    """The owner and the name, if a value reads an attribute or a key in any way."""
    value = scope.values[value_id]
    if type(value) is v.Attr:
        return [(value.base, value.name)]
    if type(value) is v.Subscript:
        return [(value.base, scope.literal(value.index))]
    if type(value) is not v.Call or not value.args:
        return []
    if scope.last_name(value_id) in _PROBES:
        return [(value.args[0], scope.literal(scope.argument(value, 1)))]
    method = scope.get(value.func, v.Attr)
    return [(method.base, scope.literal(value.args[0]))] if method and method.name == "get" else []


def _holds(outer: v.Value, inner: v.Value) -> bool:
    starts_before = (outer.line, outer.col) <= (inner.line, inner.col)
    return starts_before and (inner.end_line, inner.end_col) <= (outer.end_line, outer.end_col)
