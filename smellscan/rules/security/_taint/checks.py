"""Guards: tests and validators that leave a value unable to carry syntax."""

import re
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.dataflow.constants import constant, decided
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, class_names, never_returns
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
_WRAPPERS = ("set", "frozenset", "list", "tuple", "sorted", "str")
_VALIDATOR = regex(r"_*(?:validate|check|ensure|require|assert|verify)(?:_|$)")
_PREDICATE = regex(r"_*(?:is_)?(?:valid|safe|allowed)(?:_|$)")
_EXIT = regex(r"\b(?:abort|exit|fail|stop|parser\.error)$")


def is_checked(program: Program, scope: Scope, subject: Subject, place: Id) -> bool:
    """Whether every way to a value, or (NONE) to the scope's end, has passed a guard."""
    if not subject.path:
        return False
    if place == NONE:
        return _passed_in(program, scope, subject, scope.block(NONE))
    for context in scope.contexts(scope.values[place]):
        is_test = context.kind in (Within.TEST, Within.PASSED)
        if is_test and proves(program, scope, context.value, context.holds, subject):
            return True
    return _passed_in(program, scope, subject, list(_earlier(scope, scope.statement_of(place))))


def ends_here(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call never returns; for one that cannot be read, whether its name says so."""
    call = scope.get(call_id, v.Call)
    if call is None:
        return False
    is_said = bool(_EXIT.search(scope.path(call.func)))
    if any(site.callee.module.in_project for site in callees(program, scope, call_id)):
        return never_returns(program, scope, call_id)
    return is_said or never_returns(program, scope, call_id)


@query(on_cycle=False)
def proves(program: Program, scope: Scope, test: Id, holds: bool, subject: Subject) -> bool:
    """Whether this outcome of a test shows that the subject is harmless."""
    if _is(scope, test, subject):
        return not holds  # it is empty
    value = scope.values[scope.origin(test)]
    if type(value) is v.Unary and value.op == "not":
        return proves(program, scope, value.operand, not holds, subject)
    if type(value) is v.Await:
        return proves(program, scope, value.value, holds, subject)
    if type(value) is v.Logical:
        shown = (proves(program, scope, one, holds, subject) for one in value.operands)
        return any(shown) if (value.op == "and") == holds else all(shown)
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
        return _call_proves(program, scope, scope.origin(test), holds, subject)
    pairs = flagged_pairs(program, scope, scope.origin(test), subject)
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
    for one, other in ((left, right), (right, left)):
        known = constant(program, scope, other)
        if _is(scope, one, subject):
            return agrees and (known is not ... or scope.last_name(other).isupper())
        if known is None or isinstance(known, bool):
            lookup = scope.get(scope.origin(one), v.Call)
            if lookup and scope.last_name(lookup.func) == "get" and len(lookup.args) == 1:
                return known is None and not agrees and _is(scope, lookup.args[0], subject)
            return proves(program, scope, one, agrees == bool(known), subject)
    return False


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
    if name in ("all", "any") and (each := scope.get(first, v.Comprehension)):
        return holds == (name == "all") and _for_each(
            program, scope, each, [each.item], holds, subject
        )
    if name in ("bool", "sorted", "list") and first != NONE:
        return proves(program, scope, first, holds, subject)
    if not any(_is(scope, one, subject) for one in _arguments(scope, call)):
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
        return holds and bool(_PREDICATE.match(name) or _VALIDATOR.match(name))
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
        return all(_is_harmless(program, scope, one) for one in each)
    harmless = program.knowledge.load(Flow).harmless_types
    return not harmless.isdisjoint(class_names(program, scope, classes))


def _arguments(scope: Scope, call: v.Call) -> list[Id]:
    return [*call.args, *(keyword.value for _, keyword in scope.each(call.keywords, v.Keyword))]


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
    results = [one for one in function.body.returns if one != NONE]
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
        any(
            context.kind in (Within.TEST, Within.PASSED)
            and proves(program, function, context.value, context.holds, subject)
            for context in function.contexts(statement)
        )
        or _passed_in(program, function, subject, [index, *_earlier(function, index)])
        for index, statement in enumerate(function.body.statements)
        if statement.kind == "return"
    )


def _earlier(scope: Scope, index: int) -> Iterator[int]:
    """The statements that have run to their end whenever one is reached."""
    statements = scope.body.statements
    while 0 <= index < len(statements):
        statement = statements[index]
        if statement.block != "clauses":
            yield from (
                one for one in scope.block(statement.parent, statement.block) if one < index
            )
        if statement.block == "else" and statements[statement.parent].kind == "try":
            yield from scope.block(statement.parent)
        index = statement.parent


def _passed_in(program: Program, scope: Scope, subject: Subject, block: list[int]) -> bool:
    mentions = _mentions(program, scope).get(re.split(r"[.\[]", subject.path)[0], ())
    first = min(mentions, default=len(scope.body.statements))
    statements = scope.body.statements
    return any(
        statements[index].end > first and _guards(program, scope, index, subject) for index in block
    )


@query(on_cycle={})
def _mentions(program: Program, scope: Scope) -> dict[str, list[int]]:
    """For each name, the statements that read it. A `+=` is left out, since it checks nothing."""
    found: dict[str, list[int]] = {}
    statements = scope.body.statements
    for value_id, value in enumerate(scope.values):
        if type(value) is v.Local or type(value) is v.Outer:
            index = scope.statement_of(value_id)
            is_update = index != NONE and statements[index].kind == "augassign"
            update = scope.get(statements[index].operands[0], v.Binary) if is_update else None
            if update is None or update.op != "+":
                found.setdefault(value.name, []).append(index)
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
        return not _skips(scope, statement, index) and any(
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


def _skips(scope: Scope, loop: Statement, index: int) -> bool:
    """Whether a loop may pass over a bad item without leaving the function."""
    return any(one.kind in ("continue", "break") for one in scope.body.statements[index : loop.end])


def _leaves(program: Program, scope: Scope, block: list[int]) -> bool:
    last = scope.body.statements[block[-1]] if block else None
    if last and last.kind == "expr":
        return ends_here(program, scope, last.operands[0])
    return last is not None and last.kind in ("return", "raise", "continue", "break")


def _raises_unless_harmless(program: Program, scope: Scope, value_id: Id, subject: Subject) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Await:
        return _raises_unless_harmless(program, scope, value.value, subject)
    if type(value) is v.Subscript:
        return scope.last_name(value.base).isupper() and _is(scope, value.index, subject)
    if type(value) is not v.Call:
        return False
    if not any(_is(scope, one, subject) for one in _arguments(scope, value)):
        return False
    name = scope.last_name(value_id)
    if name in ("strptime", "fromisoformat") or _is_conversion(program, scope, value):
        return True
    if functions := _receivers(program, scope, value_id, subject):
        return all(_validates(program, *function) for function in functions)
    return bool(_VALIDATOR.match(name)) and name not in ("check_output", "check_call")


def _is_conversion(program: Program, scope: Scope, call: v.Call) -> bool:
    name = scope.last_name(call.func)
    is_class = name in ("int", "float", "ip_address") or name[:1].isupper()
    return is_class and (name == "ip_address" or _is_harmless(program, scope, call.func))
