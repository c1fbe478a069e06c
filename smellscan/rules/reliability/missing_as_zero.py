"""Parsed fields whose absence becomes the number zero."""

from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import has_word
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.exceptions import handlers_around, swallows
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.moves import Flows
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import scopes_calling
from smellscan.rules.reliability._fallbacks import promises_fallback, substitutes
from smellscan.rules.wording import named

_PARSERS = ("float", "int", "Decimal", "to_numeric")


class Spared(Reason):
    """See the rule's page."""

    NATURAL_ZERO = "natural-zero"


class MissingAsZero(ProgramRule):
    """Finds each number parsed from a field, and what stands in when the field is unusable."""

    name = "missing-as-zero"
    family = "reliability"
    level = Level.NOTE
    preview = True
    tables = (Effects, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each conversion to a number."""
        for scope in scopes_calling(module, *_PARSERS):
            for call_id, call in scope.calls():
                if not call.args or scope.last_name(call_id) not in _PARSERS:
                    continue
                origin = words_in(scope, sources(scope, call_id))
                if not has_word(f"{origin} {scope.name}", lexicon(program).records.parsed):
                    continue
                for zero in _stand_ins(program, scope, call_id, call.args[0]):
                    if _is_zero(program, scope, zero):
                        yield self._judged(program, scope, call_id, zero)
                        break

    def _judged(self, program: Program, scope: Scope, call_id: Id, zero: Id) -> Finding | Exemption:
        statement = scope.body.statements[scope.statement_of(call_id)]
        targets = statement.operands[1:] if statement.kind != "for" else []
        words = words_in(scope, [*sources(scope, call_id), *targets])
        is_natural = has_word(f"{words} {scope.name}", lexicon(program).records.zero_is_natural)
        if is_natural or statement.kind == "augassign" or promises_fallback(program, scope):
            return self.exempt(Spared.NATURAL_ZERO, scope.head(call_id))
        return self.finding(
            f"{named(scope)} turns a missing or invalid value in `{scope.quote(call_id, 50)}` "
            "into 0, which then passes for data",
            scope.head(call_id),
            evidence=[Evidence("the zero comes from here", scope.head(zero))],
            help="keep `None` for a missing value, or reject the record",
        )


def _is_zero(program: Program, scope: Scope, value_id: Id) -> bool:
    value = constant(program, scope, value_id)
    return value is not False and value in (0, "0", "0.0", "0.00")


def _stand_ins(program: Program, scope: Scope, call_id: Id, field: Id) -> Iterator[Id]:
    """What may take the place of a conversion's argument or of its result."""
    moves = Flows(program).moves(scope, scope.origin(field), ())
    yield from (move.id for move in moves[1:] if move.scope is scope and not move.path)
    for value in scope.values[call_id:]:
        if type(value) is v.Choice and call_id in map(
            scope.origin, arms := (value.when_true, value.when_false)
        ):
            compare = scope.get(value.test, v.Compare)
            is_range = compare is not None and compare.ops[0][0] in "<>"
            if not is_range and set(sources(scope, value.test)) & set(sources(scope, field)):
                yield from arms
        elif type(value) is v.Call and scope.last_name(value.func) == "fillna":
            yield from value.args[:1] if call_id in sources(scope, value.func) else ()
    for catch in handlers_around(program, scope, scope.values[call_id]):
        if len(catch.covered.statements) <= 2 and swallows(program, catch):
            yield from substitutes(catch)
