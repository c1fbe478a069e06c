"""Parsed fields whose absence becomes the number zero."""

import re
from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import has_word, words_of
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.exceptions import handlers, swallows
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import scopes_calling
from smellscan.rules.reliability._fallbacks import answer_after, promises_fallback
from smellscan.rules.wording import named

_PARSERS = ("float", "int", "Decimal")
_EMPTINESS = regex(r"""None|""|''|N/?A|null""", re.IGNORECASE)


class MissingAsZero(ProgramRule):
    """Finds each number parsed from a field, and what stands in when the field is unusable."""

    name = "missing-as-zero"
    family = "reliability"
    level = Level.NOTE
    preview = True
    tables = (Effects, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each conversion to a number."""
        for scope in scopes_calling(module, *_PARSERS, "to_numeric"):
            for call_id, call in scope.calls():
                name = scope.last_name(call_id)
                if not call.args or name not in (*_PARSERS, "to_numeric"):
                    continue
                zero = _zero_for(program, scope, call_id, call)
                if zero != NONE and _is_measurement(program, scope, call_id, call):
                    yield self.finding(
                        f"{named(scope)} turns a missing or invalid value in "
                        f"`{scope.quote(call_id, 50)}` into 0, which then passes for data",
                        scope.head(call_id),
                        evidence=[Evidence("the zero comes from here", scope.head(zero))],
                        help="keep `None` for a missing value, or reject the record",
                    )


def _is_zero(scope: Scope, value_id: Id) -> bool:
    call = scope.get(value_id, v.Call)
    if call and scope.last_name(value_id) == "Decimal" and call.args:
        value_id = call.args[0]
    literal = scope.literal(value_id)
    return literal is not False and literal in (0, "0", "0.0", "0.00")


def _zero_for(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Id:
    """The zero that takes the place of a conversion's result; NONE if there is none."""
    given = scope.values[scope.origin(call.args[0])]
    candidates: list[Id] = []
    if type(given) is v.Logical and given.op == "or":
        candidates.append(given.operands[-1])
    elif type(given) is v.Call and scope.last_name(given.func) == "get":
        candidates += given.args[1:]
    for value in scope.values[call_id:]:
        if type(value) is v.Choice and call_id in map(
            scope.origin, (value.when_true, value.when_false)
        ):
            is_emptiness = not scope.get(value.test, v.Compare) or bool(
                _EMPTINESS.search(scope.source(value.test))
            )
            tested = sources(scope, value.test)
            if is_emptiness and not set(tested).isdisjoint(sources(scope, call.args[0])):
                candidates += (value.when_true, value.when_false)
        elif type(value) is v.Call:
            method = scope.get(value.func, v.Attr)
            if method and method.name == "fillna" and scope.origin(method.base) == call_id:
                candidates += value.args[:1]
    is_tried = any(one.kind is Within.TRY for one in scope.contexts(call))
    for catch in handlers(program, scope) if is_tried else ():
        if call_id in catch.covered.values and len(catch.covered.statements) <= 2:
            answer = answer_after(catch)
            given_back = [
                one.operands[0] for one in catch.body.each_statement() if one.kind == "assign"
            ]
            if swallows(program, catch):
                candidates += [answer[1]] if answer else given_back
    return next((one for one in candidates if one != NONE and _is_zero(scope, one)), NONE)


def _is_measurement(program: Program, scope: Scope, call_id: Id, call: v.Call) -> bool:
    """Whether the value is a field of parsed data, and neither a counter nor a setting."""
    statement = scope.value_range(scope.statement_of(call_id))
    if scope.body.statements[scope.statement_of(call_id)].kind == "augassign" and (
        scope.last_name(call_id) == "int"
    ):
        return False
    targets = [one for one in statement if one > call_id and scope.get(one, v.Bound)]
    origin, words = words_in(scope, sources(scope, call.args[0])), lexicon(program).records
    if has_word(f"{origin} {scope.name} {words_in(scope, targets[:1])}", words.zero_is_natural):
        return False
    is_parsed = has_word(origin, words.parsed) or scope.last_name(call_id) == "to_numeric"
    is_parser = not {"parse", "to"}.isdisjoint(words_of(scope.name))
    return (is_parsed or is_parser) and not promises_fallback(program, scope)
