"""Guards: tests and validators that leave a value unable to carry syntax."""

import re
from collections.abc import Iterable, Iterator

from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.conditions.exits import cuts_off, earlier_statements
from smellscan.dataflow.evaluate import constant, decided
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, class_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.patterns import (
    finds_all_syntax,
    is_strict,
    pattern_and_subject,
)
from smellscan.rules.security._taint.subjects import Subject, flagged_pairs, subject_of
from smellscan.rules.security._taint.tables import Flow

_SAME_CONTENT = ("lower", "upper", "casefold", "strip", "lstrip", "rstrip", "keys")
_PARSERS = ("strptime", "fromisoformat", "ip_address")
_WRAPPERS = ("set", "frozenset", "list", "tuple", "sorted", "str")


def is_checked(program: Program, scope: Scope, subject: Subject, place: Id) -> bool:
    """Whether every way to a value, or (NONE) to the scope's end, has passed a guard."""
    if not subject.path:
        return False
    if place == NONE:
        return _passed_in(program, scope, subject, scope.block(NONE))
    earlier = earlier_statements(program, scope, scope.statement_of(place))
    return _is_guarded(program, scope, subject, scope.values[place], earlier)


def _is_guarded(
    program: Program, scope: Scope, subject: Subject, at: v.Value | Statement, run: Iterable[int]
) -> bool:
    """By a test around a place, or by one of the statements that have run by then."""
    is_tested = any(proves(program, scope, *test, subject) for test in scope.tests(at))
    return is_tested or _passed_in(program, scope, subject, run)


@query(on_cycle=False)
def proves(program: Program, scope: Scope, test: Id, holds: bool, subject: Subject) -> bool:
    """Whether this outcome of a test shows that the subject is harmless."""
    return any(
        _atom_proves(program, scope, *atom, subject) for atom in atoms_of(scope, test, holds)
    )


def _atom_proves(program: Program, scope: Scope, test: Id, holds: bool, subject: Subject) -> bool:
    if _is(scope, test, subject):
        return not holds  # it is empty
    value = scope.values[test]
    behind = value.value if type(value) is v.Await else scope.origin(test)
    if behind != test:
        return proves(program, scope, behind, holds, subject)
    if type(value) is v.Logical:  # any one of its operands may have decided it
        return all(proves(program, scope, operand, holds, subject) for operand in value.operands)
    if type(value) is v.Matches:
        is_closed = bool(value.constants or value.classes) and _is(scope, value.subject, subject)
        return holds and is_closed and all(_is_harmless(program, scope, c) for c in value.classes)
    if type(value) is v.Compare and len(value.ops) == 1:
        return _compares(program, scope, value, holds, subject)
    if type(value) is v.Binary and value.op == "-":
        return not holds and _is(scope, value.left, subject)
    if type(value) is v.Comprehension:  # the items that are not allowed
        return not holds and _for_each(program, scope, value, value.conditions, False, subject)
    if type(value) is v.Call:
        return _call_proves(program, scope, test, holds, subject)
    pairs = flagged_pairs(program, scope, test, subject)
    return bool(pairs) and all(_flag_proves(program, *pair, holds) for pair in pairs)


def _flag_proves(program: Program, flag: Place, piece: Place, holds: bool) -> bool:
    """Whether a piece is harmless whenever the flag that is sent along with it has this truth."""
    (scope, flag_id), (home, piece_id) = flag, piece
    if NONE in (flag_id, piece_id) or home is not scope:
        return False
    subject = subject_of(scope, piece_id)
    return (
        decided(program, scope, flag_id) is (not holds)
        or constant(program, scope, piece_id) is not ...
        or (bool(subject.path) and proves(program, scope, flag_id, holds, subject))
        or is_checked(program, scope, subject, piece_id)
    )


def _is(scope: Scope, value_id: Id, subject: Subject) -> bool:
    """Whether a value is the subject, but for letter case, padding or the kind of container."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Call:
        func = scope.values[value.func]
        if type(func) is v.Attr:
            removed = scope.literal(value.args[0]) if value.args else None
            is_same = func.name in _SAME_CONTENT or (
                func.name == "replace" and removed in ("_", "-", ".")
            )
            return is_same and _is(scope, func.base, subject)
        is_wrapped = scope.last_name(value_id) in _WRAPPERS and len(value.args) == 1
        return is_wrapped and _is(scope, value.args[0], subject)
    if value is None or scope.path(value_id) != subject.path:
        return False
    return subject.bindings <= subject_of(scope, value_id).bindings


def _compares(
    program: Program, scope: Scope, test: v.Compare, holds: bool, subject: Subject
) -> bool:
    (op,), (left, right) = test.ops, test.operands
    agrees = holds == (op in ("in", "==", "is"))
    if op in ("in", "not in"):
        return agrees and _is(scope, left, subject) and not _is_from_request(program, scope, right)
    if op in ("<=", "<", ">=", ">"):
        smaller = left if op[0] == "<" else right
        is_set = scope.last_name(smaller) in ("set", "frozenset", "keys")
        return holds and is_set and _is(scope, smaller, subject)
    for side, other in ((left, right), (right, left)):
        known = constant(program, scope, other)
        if _is(scope, side, subject):
            return agrees and known is not ...
        if known is None or isinstance(known, bool):
            if scope.get(lookup := scope.origin(side), v.Call) and scope.last_name(lookup) == "get":
                return known is None and not agrees and _is_key(program, scope, lookup, subject)
            return proves(program, scope, side, agrees == bool(known), subject)
    return False


def _is_key(program: Program, scope: Scope, lookup_id: Id, subject: Subject) -> bool:
    """Whether `table.get(a, {}).get(b)` finds something only if the subject is one of the keys."""
    lookup = scope.get(scope.origin(lookup_id), v.Call)
    method = scope.get(lookup.func, v.Attr) if lookup else None
    if not lookup or not method or method.name != "get" or not lookup.args:
        return False
    for default in lookup.args[1:]:
        value = scope.values[default]
        is_empty = isinstance(value, (v.Display, v.DictDisplay)) and not value.items
        if not is_empty and not (type(value) is v.Const and value.value is None):
            return False
    if _is(scope, lookup.args[0], subject):
        return not _is_from_request(program, scope, method.base)
    return _is_key(program, scope, method.base, subject)


def _is_from_request(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a collection is itself part of the request, and so is no allow-list."""
    table = program.knowledge.load(Flow).requests
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Attr and scope.last_name(value.base) in table.variables:
        return value.name in table.members
    if isinstance(value, (v.Attr, v.Subscript)):
        return _is_from_request(program, scope, value.base)
    return type(value) is v.Call and _is_from_request(program, scope, value.func)


def _call_proves(
    program: Program, scope: Scope, call_id: Id, holds: bool, subject: Subject
) -> bool:
    call, name = scope.values[call_id], scope.last_name(call_id)
    assert type(call) is v.Call
    first = call.args[0] if call.args else NONE
    func = scope.get(call.func, v.Attr)
    if func and _is(scope, func.base, subject):
        if name in ("difference", "issubset"):
            return holds == (name == "issubset")
        return holds and name in program.knowledge.load(Flow).strict_predicates
    if holds and _is_key(program, scope, call_id, subject):
        return True
    if name in ("all", "any") and (each := scope.get(first, v.Comprehension)):
        return holds == (name == "all") and _for_each(
            program, scope, each, [each.item], holds, subject
        )
    if name in ("bool", "sorted", "list") and first != NONE:
        return proves(program, scope, first, holds, subject)
    if not any(_is(scope, given, subject) for given in scope.arguments(call)):
        return False
    if name == "isinstance" and len(call.args) == 2:
        return holds and _is_harmless(program, scope, call.args[1])
    if name in ("issuperset", "hasattr"):
        return holds
    if name in ("match", "fullmatch", "search"):
        pattern = pattern_and_subject(program, scope, call, 0)[0]
        return is_strict(pattern, name) if holds else name == "search" and finds_all_syntax(pattern)
    functions = _receivers(program, scope, call_id, subject)
    if not functions:
        return holds and bool(re.search(program.knowledge.load(Flow).validators, name))
    return all(_result_proves(program, *function, holds) for function in functions)


def _for_each(
    program: Program,
    scope: Scope,
    each: v.Comprehension,
    tests: list[Id],
    holds: bool,
    subject: Subject,
) -> bool:
    return len(tests) == 1 and any(
        proves(program, scope, tests[0], holds, variable)
        for variable in _loop_variables(scope, each.loops[0], subject)
    )


def _loop_variables(scope: Scope, element_id: Id, subject: Subject) -> Iterator[Subject]:
    """The name that a loop over the subject gives to each item or key."""
    element = scope.get(element_id, v.Element)
    over = element.iterable if element else NONE
    call = scope.get(over, v.Call)
    func = scope.get(call.func, v.Attr) if call else None
    is_pairs = func is not None and func.name == "items"
    if _is(scope, func.base if func and is_pairs else over, subject):
        variable = element_id + 1 + is_pairs
        if scope.get(variable, v.Bound):
            yield subject_of(scope, variable)


def _is_harmless(program: Program, scope: Scope, classes: Id) -> bool:
    value = scope.values[classes]
    if isinstance(value, (v.Display, v.Binary)):
        each = value.items if type(value) is v.Display else (value.left, value.right)
        return all(_is_harmless(program, scope, cls) for cls in each)
    harmless = program.knowledge.load(Flow).harmless_types
    return not harmless.isdisjoint(class_names(program, scope, classes))


def _receivers(
    program: Program, scope: Scope, call_id: Id, subject: Subject
) -> list[tuple[Scope, int]]:
    """The project's functions that a call hands the subject to, each with the parameter."""
    return [
        (site.callee, number)
        for site in callees(program, scope, call_id)
        if site.callee.module.in_project and not site.callee.is_placeholder
        for number, argument in site.match().passed
        if _is(scope, argument, subject)
    ]


@query(on_cycle=False)
def _result_proves(program: Program, function: Scope, parameter: int, holds: bool) -> bool:
    subject = subject_of(function, parameter)
    results = [result for result in function.body.returns if result != NONE]
    return bool(results) and all(
        ((known := constant(program, function, result)) is not ... and bool(known) != holds)
        or proves(program, function, result, holds, subject)
        or is_checked(program, function, subject, result)
        for result in results
    )


@query(on_cycle=False)
def _validates(program: Program, function: Scope, parameter: int) -> bool:
    """Whether a function returns only for a harmless argument."""
    subject = subject_of(function, parameter)
    if function.body.falls_through and not is_checked(program, function, subject, NONE):
        return False
    return all(
        _is_guarded(
            program,
            function,
            subject,
            statement,
            [index, *earlier_statements(program, function, index)],
        )
        for index, statement in enumerate(function.body.statements)
        if statement.kind == "return"
    )


def _passed_in(program: Program, scope: Scope, subject: Subject, block: Iterable[int]) -> bool:
    statements, name = scope.body.statements, re.split(r"[.\[]", subject.path)[0]
    first = _first_reads(program, scope).get(name, len(statements))
    return first < len(statements) and any(
        _guards(program, scope, index, subject) for index in block if statements[index].end > first
    )


@query(on_cycle={})
def _first_reads(program: Program, scope: Scope) -> dict[str, int]:
    """For each name, the first statement that reads it. A `+=` checks nothing, and is left out."""
    found: dict[str, int] = {}
    statements = scope.body.statements
    for value_id, value in enumerate(scope.values):
        if (type(value) is v.Local or type(value) is v.Outer) and value.name not in found:
            index = scope.statement_of(value_id)
            is_update = index != NONE and statements[index].kind == "augassign"
            update = scope.get(statements[index].operands[0], v.Binary) if is_update else None
            if update is None or update.op != "+":
                found[value.name] = index
    return found


@query(on_cycle=False)
def _guards(program: Program, scope: Scope, index: int, subject: Subject) -> bool:
    """Whether getting past a statement shows that the subject is harmless."""
    statement = scope.body.statements[index]
    first = statement.operands[0] if statement.operands else NONE
    if statement.kind == "assert":
        return proves(program, scope, first, True, subject)
    if statement.kind == "if":
        return all(
            proves(program, scope, first, holds, subject)
            or _leaves(program, scope, block)
            or _passed_in(program, scope, subject, block)
            for holds, block in ((False, scope.block(index, "else")), (True, scope.block(index)))
        )
    if statement.kind == "for":
        inside = scope.body.statements[index : statement.end]
        may_skip = any(inner.kind in ("continue", "break") for inner in inside)
        return not may_skip and any(
            _passed_in(program, scope, variable, scope.block(index))
            for variable in _loop_variables(scope, first, subject)
        )
    if statement.kind in ("try", "with"):
        handlers = [scope.block(clause) for clause in scope.block(index, "clauses")]
        return _passed_in(program, scope, subject, scope.block(index)) and all(
            _leaves(program, scope, handler) for handler in handlers
        )
    is_simple = statement.kind in ("expr", "assign", "annassign", "return") and first != NONE
    return is_simple and _raises_unless_harmless(program, scope, first, subject)


def _leaves(program: Program, scope: Scope, block: list[int]) -> bool:
    return any(
        scope.body.statements[last].kind in ("return", "raise", "continue", "break")
        or cuts_off(program, scope, last)
        for last in block[-1:]
    )


def _raises_unless_harmless(program: Program, scope: Scope, value_id: Id, subject: Subject) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Await:
        return _raises_unless_harmless(program, scope, value.value, subject)
    if type(value) is v.Subscript:
        return _is(scope, value.index, subject) and bool(only_binding(program, scope, value.base))
    if type(value) is not v.Call:
        return False
    if not any(_is(scope, given, subject) for given in scope.arguments(value)):
        return False
    name = scope.last_name(value_id)
    is_class = name in ("int", "float") or name[:1].isupper()
    if name in _PARSERS or (is_class and _is_harmless(program, scope, value.func)):
        return True
    if functions := _receivers(program, scope, value_id, subject):
        return all(_validates(program, *function) for function in functions)
    return bool(re.search(program.knowledge.load(Flow).validators, name))
