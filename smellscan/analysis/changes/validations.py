"""How a function refuses a call: tests that raise, validators, access decorators."""

import re
from collections.abc import Hashable, Iterator

from msgspec import Struct

from smellscan.analysis.effects import functions_at, steps
from smellscan.analysis.terms import term_of, words
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callees, never_returns
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.tracking import query

_ACCESS = re.compile(
    r"login_required|permission|auth|_required$|^requires?_(?!get|post|safe|http)|staff_member|"
    r"user_passes|admin|roles?_|csrf_protect|current_(?:active_)?user|verify_|api_key",
    re.IGNORECASE,
)
_VALIDATES = re.compile(r"check|valid|ensure|require|verify|assert|authori[sz]e|guard|raise_")
_NOT_A_REFUSAL = ("NotImplementedError", "StopIteration", "StopAsyncIteration", "ImportError")
_REFUSING_REPLY = re.compile(r"\b40[13]\b|Forbidden|Unauthori[sz]ed|PermissionDenied")


class Validation(Struct, frozen=True):
    """One check. `words` are the names and constants that it looks at."""

    scope: Scope  # for a decorator or a default, the scope around the function
    place: Id
    words: frozenset[Hashable]
    is_access: bool = False


@query(on_cycle=())
def validations(program: Program, function: Scope) -> tuple[Validation, ...]:
    """Those that a function spells itself."""
    return (*_in_header(function), *_in_body(program, function))


def validations_around(program: Program, function: Scope) -> list[Validation]:
    """Also those of its decorators and its callees, two calls deep."""
    outer = function.outer
    decorators = [
        outer.values[one].func if isinstance(outer.values[one], v.Call) else one  # type: ignore[union-attr]
        for one in function.header.decorators
    ]
    scopes = [
        inner
        for one in decorators
        for made in functions_at(program, outer, one)
        for inner in made.walk()
    ]
    near = [step.callee for step in steps(program, function)]
    scopes += [
        *function.walk(),
        *near,
        *(step.callee for one in near for step in steps(program, one)),
    ]
    found = (validations(program, one) for one in dict.fromkeys(scopes) if one.kind == "function")
    return [validation for each in found for validation in each]


def access_mentions(holder: Scope) -> int:
    """How often a module or class speaks of access control outside its functions' own headers."""
    statements = holder.body.statements
    return sum(
        isinstance(value, (v.Local, v.Outer, v.Attr))
        and bool(_ACCESS.search(value.name) or value.name.endswith("RequiredMixin"))
        and statements[holder.statement_of(number)].kind != "def"
        for number, value in enumerate(holder.values)
    )


def _in_header(function: Scope) -> Iterator[Validation]:
    outer, header = function.outer, function.header
    start = outer.body.statements[outer.statement_of(header.value)].first_value
    for call_id, call in outer.each(range(start, header.value), v.Call):
        if outer.last_name(call.func) in ("Depends", "Security") and call.args:
            name = outer.last_name(call.args[0])
            if _ACCESS.search(name):
                yield Validation(outer, call_id, frozenset({name}), is_access=True)
    for decorator in header.decorators:
        if _ACCESS.search(outer.last_name(decorator)):
            yield Validation(outer, decorator, frozenset({outer.last_name(decorator)}), True)


def _in_body(program: Program, function: Scope) -> Iterator[Validation]:
    statements = function.body.statements
    for index, statement in enumerate(statements):
        if any(context.kind is Within.HANDLER for context in function.contexts(statement)):
            continue
        if statement.kind == "if":
            last = statements[function.block(index)[-1]]
            if _refuses(program, function, last):
                test = statement.operands[0]
                is_access = bool(_REFUSING_REPLY.search(function.source(last)))
                looked_at = frozenset(words(term_of(function, test)) - {"self", None})
                yield Validation(function, test, looked_at, is_access)
        elif statement.kind == "expr":
            awaited = function.get(statement.operands[0], v.Await)
            call_id = awaited.value if awaited else statement.operands[0]
            if function.get(call_id, v.Call) and _is_validator(program, function, call_id):
                name = function.last_name(call_id)
                is_access = bool(_ACCESS.search(name))
                yield Validation(function, call_id, frozenset({name}), is_access)


def _refuses(program: Program, function: Scope, statement: Statement) -> bool:
    operand = statement.operands[0] if statement.operands else NONE
    if statement.kind == "raise":
        return operand != NONE and function.last_name(operand) not in _NOT_A_REFUSAL
    if statement.kind == "return":
        return bool(_REFUSING_REPLY.search(function.source(statement)))
    if statement.kind != "expr" or function.get(operand, v.Call) is None:
        return False
    return function.last_name(operand) == "abort" or never_returns(program, function, operand)


def _is_validator(program: Program, function: Scope, call_id: Id) -> bool:
    """A call made only for the exception that it may raise."""
    name = function.last_name(call_id)
    called = [site.callee for site in callees(program, function, call_id)]
    if name == "raise_for_status":
        return True
    if not called or not called[0].module.in_project:
        return bool(_VALIDATES.search(name) and _ACCESS.search(name))
    raises = any(one.kind == "raise" for one in called[0].body.statements) or any(
        called[0].last_name(one) == "abort" for one in called[0].body.calls
    )
    only_checks = all(one.kind in ("if", "raise") for one in called[0].body.statements)
    return raises and (only_checks or bool(_VALIDATES.search(name)))
