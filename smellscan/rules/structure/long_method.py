"""Functions with too many statements, and where to split them."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says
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
from smellscan.rules.structure._sizes import total_size, total_sizes
from smellscan.rules.structure._splits import best_parts, is_elif, table_row
from smellscan.rules.structure._wording import listed, quoted
from smellscan.rules.wording import named

_NAMESPACE_SHARE = 0.6  # with more of its statements defining closures, a function only holds them
_DECISIONS = frozenset({"if", "for", "while", "except", "case"})
_STATEMENTS_PER_DECISION = 8  # long logic has one in five, or more
_MOST_DECISIONS = 11  # in a listing, however long
_WELL_OVER = 1.25  # times the size for a warning, from which a flat body draws one too


class Spared(Reason):
    """See the rule's page."""

    DEPRECATED = "deprecated"
    LISTING = "listing"
    MIGRATION = "migration"
    NAMESPACE = "namespace"
    SCENARIO_TEST = "scenario-test"
    TABLE = "table"


class LongMethodOptions(RuleOptions, frozen=True):
    """Sizes above which a function draws a note, and a warning."""

    max_statements: Annotated[int, Meta(ge=1)] = 75
    warning_statements: Annotated[int, Meta(ge=1)] = 100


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
        limit = self.options.max_statements
        for number, total in enumerate(total_sizes(program, module.path)):
            if total > limit and (function := module.numbered(number)).kind == "function":
                yield from self._check_function(program, function)

    def _check_function(self, program: Program, function: Scope) -> Iterator[Finding | Exemption]:
        """A closure is part of the function, unless it is registered or draws its own finding."""
        weights = [int(statement.block != "clauses") for statement in function.body.statements]
        own, limit = sum(weights), self.options.max_statements
        inner = (child for child in function.children if child.kind == "function")
        closures = [child for child in inner if not child.header.decorators]
        for closure in closures:
            if (size := total_size(program, closure)) <= limit:
                weights[function.statement_of(closure.header.value)] += size
        if sum(weights) <= limit:
            return
        if own <= limit and len(closures) > _NAMESPACE_SHARE * own:
            yield self.exempt(Spared.NAMESPACE, function.name_location)
        elif function.name.startswith("test") and function.module.is_test:
            yield self.exempt(Spared.SCENARIO_TEST, function.name_location)
        elif function.module.role is Role.MIGRATION:
            yield self.exempt(Spared.MIGRATION, function.name_location)
        elif _is_listing([function, *closures]):
            yield self.exempt(Spared.LISTING, function.name_location)
        elif _is_table(function, weights, limit):
            yield self.exempt(Spared.TABLE, function.name_location)
        elif _is_deprecated(program, function):
            yield self.exempt(Spared.DEPRECATED, function.name_location)
        else:
            yield self._finding(function, weights, own)

    def _finding(self, function: Scope, weights: list[int], own: int) -> Finding:
        """What is mostly in closures is divided already, and a script may be run only once."""
        size, parts = sum(weights), best_parts(function, weights)
        is_pressing = 2 * own > size and function.module.role is Role.SHIPPED
        most = self.options.warning_statements * (1 if _is_nested(function) else _WELL_OVER)
        is_warning = size > most and is_pressing
        limit = self.options.warning_statements if is_warning else self.options.max_statements
        exits = sum(part.returns == "sometimes" for part in parts)  # each leaves `if` and `return`
        left = size - sum(part.statements - 1 for part in parts) + 2 * exits
        advice = f"make a function of each part, which leaves {left} statements here"
        if exits:
            advice += "; a part that may end the function must tell its caller whether it did"
        finding = self.finding(
            f"{named(function)} has {size:,} statements, more than {limit}",
            function.name_location,
            level=Level.WARNING if is_warning else Level.NOTE,
            evidence=[_evidence(function, part) for part in parts],
            help=advice if parts else "move its branches or stages into functions of their own",
            extent=function.extent,
            subject=function.qualname,
        )
        return replace(finding, size=size, parts=tuple(parts))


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


def _is_deprecated(program: Program, function: Scope) -> bool:
    summary = function.header.docstring.strip().partition("\n")[0]
    is_retired = says(summary, lexicon(program).design.retired)
    return is_retired or "deprecated" in function.decorator_names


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


def _evidence(function: Scope, part: Part) -> Evidence:
    place = part.location
    clauses = [f"take {quoted(part.inputs) or 'nothing'}"]
    clauses += [f"import {quoted(part.imports)} again"] * bool(part.imports)
    clauses += ["await"] * part.awaits + ["yield"] * part.yields
    if part.returns == "always":
        clauses.append("give the value to return")
    elif part.returns == "sometimes":
        lines = f"{'lines' if part.exits[1:] else 'line'} {listed(map(str, part.exits))}"
        clauses.append(f"may end the function at {lines}")
        clauses.append(f"otherwise give {quoted(part.outputs) or 'nothing'}")
    else:
        clauses.append(f"give {quoted(part.outputs) or 'nothing'}")
    span = f"lines {place.line}-{place.end_line} ({part.statements} statements)"
    end = len(function.module.lines[place.line - 1].rstrip()) + 1
    head = Location(place.path, place.line, place.column, place.line, end)
    return Evidence(f"{span} {', '.join(clauses[:-1])}, and {clauses[-1]}", head)
