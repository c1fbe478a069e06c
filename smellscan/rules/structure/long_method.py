"""Functions with too many statements, and where to split them."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from smellscan.conventions.lexicon import Lexicon
from smellscan.core.advice import Part
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.shapes import LOG, output_kind
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._clones.unify import parts_of
from smellscan.rules.structure._deprecation import is_deprecated
from smellscan.rules.structure._sizes import total_size, total_sizes
from smellscan.rules.structure._splits import best_parts, is_elif, table_row
from smellscan.rules.structure._waivers import waives_size
from smellscan.rules.structure._wording import listed, quoted
from smellscan.rules.wording import named

_NAMESPACE_SHARE = 0.6  # with more of its statements defining closures, a function only holds them
_DECISIONS = frozenset({"if", "for", "while", "except", "case"})
_STATEMENTS_PER_DECISION = 8  # long logic has one in five, or more
_MOST_DECISIONS = 11  # in a listing, however long
_WELL_OVER = 1.25  # times the size for a warning, from which any body of work draws one
_LINES_PER_STATEMENT = 2.5  # with more, a function is longer to read than its count says
_BULK = 2 / 3  # of a function; parts that leave more are not the whole advice
_MAX_STATEMENTS = 75


class Spared(Reason):
    """See the rule's page."""

    DEPRECATED = "deprecated"
    LISTING = "listing"
    MIGRATION = "migration"
    NAMESPACE = "namespace"
    SCENARIO_TEST = "scenario-test"
    TABLE = "table"
    WAIVED = "waived"


class LongMethodOptions(RuleOptions, frozen=True):
    """Sizes above which a function draws a note, and a warning."""

    max_statements: Annotated[int, Meta(ge=1)] | None = None  # one that is set has no leeway
    warning_statements: Annotated[int, Meta(ge=1)] = 100

    @property
    def limit(self) -> int:
        """The size above which a function is long."""
        return self.max_statements or _MAX_STATEMENTS


class LongMethod(ProgramRule):
    """Gives the size, and the parts with the fewest variables in and out."""

    name = "long-method"
    family = "structure"
    level = Level.WARNING
    tables = (Lexicon,)
    options_type = LongMethodOptions
    options: LongMethodOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report each long function of a module."""
        limit = self.options.limit
        for number, total in enumerate(total_sizes(program, module.path)):
            if total > limit and (function := module.numbered(number)).kind == "function":
                yield from self._check_function(program, function)

    def _check_function(self, program: Program, function: Scope) -> Iterator[Finding | Exemption]:
        """A closure is part of the function, unless it is registered or draws its own finding."""
        weights = [int(statement.block != "clauses") for statement in function.body.statements]
        own, limit = sum(weights), self.options.limit
        inner = [child for child in function.children if child.kind == "function"]
        closures = [child for child in inner if not child.header.decorators]
        for closure in closures:
            if (size := total_size(program, closure)) <= limit:
                weights[function.statement_of(closure.header.value)] += size
        if sum(weights) <= limit or function.module.role is Role.VENDORED:
            return
        if own - len(inner) <= limit and len(inner) > _NAMESPACE_SHARE * own:
            yield self.exempt(Spared.NAMESPACE, function.name_location)
        elif function.name.startswith("test") and function.module.is_test:
            yield self.exempt(Spared.SCENARIO_TEST, function.name_location)
        elif function.module.role is Role.MIGRATION:
            yield self.exempt(Spared.MIGRATION, function.name_location)
        elif _is_listing([function, *closures]):
            yield self.exempt(Spared.LISTING, function.name_location)
        elif _is_table(function, weights, limit):
            yield self.exempt(Spared.TABLE, function.name_location)
        elif is_deprecated(program, function):
            yield self.exempt(Spared.DEPRECATED, function.name_location)
        else:
            yield self._judge(function, weights, own)

    def _judge(self, function: Scope, weights: list[int], own: int) -> Finding | Exemption:
        """The less a function is over the limit, the more must speak for dividing it."""
        options, statements = self.options, function.body.statements
        size, work = sum(weights), own - sum(_is_filler(function, one) for one in statements)
        is_over = size > options.warning_statements
        is_far_over = size > _WELL_OVER * options.warning_statements
        is_far_over &= work > options.warning_statements
        has_leeway = options.max_statements is None and not is_far_over
        head = function.module.lines[function.header.line - 1 : statements[0].line]
        # A comment that `loosened-gate` does not see must not hide what could be a warning.
        if has_leeway and not is_over and waives_size(head):
            return self.exempt(Spared.WAIVED, function.name_location)
        if is_over or not has_leeway:
            parts = best_parts(function, weights)
        elif not (parts := _good_split(function, weights, work)):
            if not self.shows_preview:
                return self.withheld(function.name_location)
            parts = best_parts(function, weights)
            return self.tentative(self._finding(function, weights, parts, Level.NOTE))
        # What is mostly in closures is divided already, and a script may be run only once.
        is_pressing = is_over and 2 * own > size and function.module.role is Role.SHIPPED
        is_clear = work > options.limit and _left(size, parts) <= _BULK * size
        is_clear &= _is_nested(function)
        level = Level.WARNING if is_pressing and (is_far_over or is_clear) else Level.NOTE
        return self._finding(function, weights, parts, level)

    def _finding(
        self, function: Scope, weights: list[int], parts: list[Part], level: Level
    ) -> Finding:
        size, options = sum(weights), self.options
        limit = options.warning_statements if level is Level.WARNING else options.limit
        finding = self.finding(
            f"{named(function)} has {size:,} statements, more than {limit}",
            function.name_location,
            level=level,
            evidence=[_evidence(function, part) for part in parts],
            help=_advice(size, parts, options.limit),
            extent=function.extent,
            subject=function.qualname,
        )
        return replace(finding, size=size, parts=tuple(parts))


def _good_split(function: Scope, weights: list[int], work: int) -> list[Part]:
    """For one just over the limit: it fills many screens and can be halved, or it falls apart."""
    size, lines = sum(weights), function.header.end_line - function.body.statements[0].line
    if lines > _LINES_PER_STATEMENT * _MAX_STATEMENTS:
        parts = best_parts(function, weights)
        return parts if 2 * _left(size, parts) <= size else []
    if work <= _MAX_STATEMENTS or function.module.role is not Role.SHIPPED:
        return []
    parts = best_parts(function, weights, only_plain=True)
    return parts if 3 * _left(size, parts) <= size else []


def _left(size: int, parts: list[Part]) -> int:
    """Each part leaves its call, and one that may end the function an `if` and a `return` too."""
    return size - sum(part.statements - 1 - 2 * (part.returns == "sometimes") for part in parts)


def _advice(size: int, parts: list[Part], limit: int) -> str:
    by_hand = "gather the variables that they share in one object, and pass that"
    if not parts:
        return f"move its branches or stages into functions of their own; {by_hand}"
    left = _left(size, parts)
    advice = f"make a function of each part, which leaves {left} statements here"
    if any(part.returns == "sometimes" for part in parts):
        advice += "; a part that may end the function must tell its caller whether it did"
    if left > max(limit, _BULK * size):
        advice += f"; to move its main branches or stages too, {by_hand}"
    return advice


def _is_filler(function: Scope, statement: Statement) -> bool:
    """An import, or a line of a log or of some text: there is nothing in it to follow."""
    return statement.kind == "import" or bool(output_kind(function.values, statement))


def _is_nested(function: Scope) -> bool:
    """Whether a third of the statements stand under two or more branches, loops or handlers."""
    statements = function.body.statements
    depths = {NONE: 0}
    for number, one in enumerate(statements):
        is_under = one.parent != NONE and statements[one.parent].kind in _DECISIONS
        depths[number] = depths[one.parent] + (is_under and not is_elif(statements, one))
    return 3 * sum(depth > 1 for depth in depths.values()) >= len(statements)


def _is_table(function: Scope, weights: list[int], limit: int) -> bool:
    """Whether short arms make up most of a function, and the rest is not long."""
    rows = sum(weights[at] for arm in range(len(weights)) for at in table_row(function, arm))
    return sum(weights) - rows <= min(rows, limit)


def _is_listing(scopes: list[Scope]) -> bool:
    """Whether statements declare one thing after another, and hardly ever decide anything."""
    statements = [(scope, one) for scope in scopes for one in scope.body.statements]
    decisions = sum(one.kind in _DECISIONS for _, one in statements)
    if decisions > _MOST_DECISIONS or decisions * _STATEMENTS_PER_DECISION >= len(statements):
        return False
    entries = [one for one in statements if _is_entry(*one)]
    naming = sum(_names_something(*one) for one in entries)
    return 3 * len(entries) >= 2 * len(statements) and 3 * naming >= len(statements)


def _is_entry(scope: Scope, statement: Statement) -> bool:
    """An import, a call, or the setting of a field or key. Arithmetic on locals is none."""
    if statement.kind not in ("expr", "assign", "annassign"):
        return statement.kind in ("import", "with")
    value, *targets = statement.operands
    awaited = scope.get(value, v.Await)
    is_call = scope.get(awaited.value if awaited else value, v.Call) is not None
    return is_call or not any(scope.get(target, v.Bound) for target in targets)


def _names_something(scope: Scope, statement: Statement) -> bool:
    """As an option, a column or a route is declared by its name. A line of the log is not."""
    if statement.kind == "import":
        return True
    parts = (scope.values[part] for one in statement.operands for part in parts_of(scope, one))
    return output_kind(scope.values, statement) != LOG and any(
        type(part) is v.Keyword or (type(part) is v.Const and isinstance(part.value, str))
        for part in parts
    )


def _lines(numbers: tuple[int, ...]) -> str:
    return f"{'lines' if numbers[1:] else 'line'} {listed(map(str, numbers))}"


def _evidence(function: Scope, part: Part) -> Evidence:
    place = part.location
    clauses = [f"take {quoted(part.inputs) or 'nothing'}"]
    clauses += [f"import {quoted(part.imports)} again"] * bool(part.imports)
    clauses += ["await"] * part.awaits + ["yield"] * part.yields
    if part.continues:
        clauses.append(f"return in place of `continue` at {_lines(part.continues)}")
    if part.returns == "always":
        clauses.append("give the value to return")
    elif part.returns == "sometimes":
        clauses.append(f"may end the function at {_lines(part.exits)}")
        clauses.append(f"otherwise give {quoted(part.outputs) or 'nothing'}")
    else:
        clauses.append(f"give {quoted(part.outputs) or 'nothing'}")
    span = f"lines {place.line}-{place.end_line} ({part.statements} statements)"
    end = len(function.module.lines[place.line - 1].rstrip()) + 1
    head = Location(place.path, place.line, place.column, place.line, end)
    return Evidence(f"{span} {', '.join(clauses[:-1])}, and {clauses[-1]}", head)
