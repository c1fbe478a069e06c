"""Money in binary floats, where the representation error changes the outcome."""

from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon
from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit
from smellscan.conventions.units.table import Units
from smellscan.conventions.words import words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.dataflow.evaluate import number
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import class_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import is_known
from smellscan.rules.base import ProgramRule
from smellscan.rules.units._inference.forms import name_of

_TRUNCATORS = ("int", "floor", "trunc")
_DECIMAL_KEYS = ("import:decimal", "call:DecimalField", "call:Numeric", "use:Numeric")
_MAX_PARTS = 30


class Spared(Reason):
    """See the rule's page."""

    PROJECT_USES_DECIMAL = "project-uses-decimal"


class FloatMoney(ProgramRule):
    """A float amount that is truncated to cents, or compared exactly."""

    name = "float-money"
    family = "units"
    level = Level.NOTE
    checks_tests = False
    preview = True
    tables = (Units, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Report each truncation and each comparison."""
        for value_id, value in enumerate(scope.values):
            if type(value) is v.Compare and value.ops in (["=="], ["!="]):
                yield from self._comparison(program, scope, value_id, value)
            elif type(value) is v.Call and len(value.args) == 1:
                yield from self._truncation(program, scope, value_id, value)

    def _truncation(
        self, program: Program, scope: Scope, call_id: Id, call: v.Call
    ) -> Iterator[Finding | Exemption]:
        if scope.last_name(call_id) not in _TRUNCATORS:
            return
        amount = _times_hundred(program, scope, call.args[0])
        if amount is None or not _is_amount(program, scope, amount, call_id):
            return
        if _is_float(program, scope, amount):
            reason = "is a float"
        elif is_known(type_of(program, scope, amount)):
            return
        elif any(map(program.project.paths_with, _DECIMAL_KEYS)):
            yield self.exempt(Spared.PROJECT_USES_DECIMAL, scope.head(call_id))
            return
        else:
            reason = "has cents, and the project uses no `Decimal` to hold them"
        yield self.finding(
            f"`{scope.quote(call_id)}` can lose a cent: `int(19.99 * 100)` is 1998",
            scope.head(call_id),
            evidence=[Evidence(f"`{scope.quote(amount)}` {reason}", scope.head(amount))],
            help="use `round`, or keep money in `Decimal` or in integer cents",
            repair=Repair("Round instead", (Replace(scope.location(call.func), "round"),)),
        )

    def _comparison(
        self, program: Program, scope: Scope, compare_id: Id, compare: v.Compare
    ) -> Iterator[Finding | Exemption]:
        sides = compare.operands
        computed = [side for side in sides if _is_computed(scope, side)]
        if not computed and any(scope.get(side, v.Const) for side in sides):
            return  # a stored amount equals the literal that it was given
        parts = [part for side in sides for part in _parts(scope, side)]
        money = next((part for part in parts if _is_money(program, name_of(scope, part))), None)
        if money is None or any(scope.last_name(part) in ("round", "approx") for part in parts):
            return
        floats = [part for part in parts if _is_float(program, scope, part)]
        if floats and (computed or set(sides) <= set(floats)):
            yield self.finding(
                f"`{scope.quote(compare_id)}` compares float amounts of money exactly, "
                "though `0.1 + 0.2 != 0.3`",
                scope.location(compare_id),
                evidence=[
                    Evidence(f"`{scope.quote(money)}` is money", scope.head(money)),
                    Evidence(f"`{scope.quote(floats[0])}` is a float", scope.head(floats[0])),
                ],
                help="keep money in `Decimal` or in integer cents, or compare rounded cents",
            )


def _times_hundred(program: Program, scope: Scope, value_id: Id) -> Id | None:
    product = scope.get(scope.origin(value_id), v.Binary)
    if product and product.op == "*":
        for amount, factor in ((product.left, product.right), (product.right, product.left)):
            if number(program, scope, factor) == 100:
                return amount
    return None


def _is_amount(program: Program, scope: Scope, amount: Id, call_id: Id) -> bool:
    """Whether what is multiplied by 100 is money, and not a share on its way to a percentage."""
    parts = _parts(scope, amount)
    divisors = (part.right for _, part in scope.each(parts, v.Binary) if part.op == "/")
    if any(_is_money(program, name_of(scope, part)) for part in divisors):
        return False
    if any(_is_money(program, name_of(scope, part)) for part in parts):
        return True
    target = name_of(scope, call_id + 1) if call_id + 1 < len(scope.values) else ""
    amounts = vocabulary(program).context.amounts
    is_payment = target == "amount" and any(name_of(scope, part) in amounts for part in parts)
    return is_payment or any("cents" in words_of(name) for name in (target, scope.name))


def _is_money(program: Program, name: str) -> bool:
    names, words = vocabulary(program), words_of(name)
    if unit := names.unit(name):
        return unit.dimension == "money" and unit is not Unit.CENTS
    is_named = any(word.removesuffix("s") in names.table.money for word in words)
    is_last = is_named and (
        words[-1].removesuffix("s") in names.table.money | names.context.amounts
    )
    return is_last and names.context.not_amounts.isdisjoint(words)


def _parts(scope: Scope, value_id: Id) -> list[Id]:
    """A value and the operands that it is computed from, through local names."""
    found = [value_id]
    for part in found:
        value, more = scope.values[part], []
        if type(value) is v.Local:
            more = [bound.value for _, bound in scope.each(scope.reaching(value.value), v.Bound)]
        elif type(value) is v.Binary:
            more = [value.left, value.right]
        elif type(value) is v.Comprehension:
            more = [value.item]
        elif type(value) is v.Call and scope.last_name(part) in ("sum", "float", "abs"):
            more = value.args[:1]
        if len(found) < _MAX_PARTS:
            found += [at for at, _ in scope.each(more, v.Value) if at not in found]
    return found


def _is_computed(scope: Scope, value_id: Id) -> bool:
    return any(
        scope.get(part, v.Binary) or scope.last_name(part) == "sum"
        for part in _parts(scope, value_id)
    )


def _is_float(program: Program, scope: Scope, value_id: Id) -> bool:
    return "builtins.float" in class_names(program, scope, value_id)
