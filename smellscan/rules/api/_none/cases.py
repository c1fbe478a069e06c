"""How None gets to a use: past a test for it, by assignment, from a call or as a default."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.dataflow.conditions.exits import cuts_off
from smellscan.dataflow.conditions.formulas import Facts, literal, opaque
from smellscan.dataflow.conditions.paths import Path, Search, Step
from smellscan.dataflow.conditions.witness import (
    Doubt,
    Turns,
    Witness,
    find_witness,
    follows_handled_failure,
    is_guarded_after,
    overlap,
    skips,
    subjects,
)
from smellscan.dataflow.effects import OUTPUT, action_of
from smellscan.dataflow.evaluate import Evaluator
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import NoneValue
from smellscan.rules.api._callers import is_taken_by_a_caller
from smellscan.rules.api._none.grounds import grounds_for, is_seen_to_miss, left_to_default
from smellscan.rules.api._none.repeats import is_found_by_decorator
from smellscan.rules.api._none.sources import Kind, Source, source_of
from smellscan.rules.api._none.uses import Check, Use, exposed, is_none
from smellscan.rules.api._unbound import is_bound_by_closure

_NARROW_TRY = 2  # statements


class Spared(Reason):
    """Why a use that None may reach is left alone."""

    MAY_BE_SET = "may-be-set"
    CHECKED_BY_HELPER = "checked-by-helper"
    MISS_HANDLED = "miss-handled"
    DEFENSIVE_TEST = "defensive-test"
    NO_CALLER = "no-caller-takes-it"


class Case(Struct, frozen=True):
    """One way in which None gets to a use."""

    witness: Witness
    is_certain: bool  # on every path
    when: str = "on this path"
    evidence: tuple[Evidence, ...] = ()
    is_weak: bool = False  # the callers may well keep to the other paths


class Suspect(Struct, frozen=True):
    """A use, with what it may be given that no test has cleared, and the checks of its scope."""

    program: Program
    scope: Scope
    use: Use
    parts: list[Id]
    checks: list[Check]

    @property
    def name(self) -> str:
        """How the operand is spelled, if it is a name or a path."""
        return self.scope.path(self.use.operand)

    @property
    def is_local(self) -> bool:
        """Whether the operand is a variable of the scope."""
        return type(self.scope.values[self.use.operand]) is v.Local

    def cases(self, own: list[Check]) -> Iterator[Case]:
        """Each case. `own` are the checks of what is spelled as the operand is."""
        scope = self.scope
        earlier = [check for check in own if check.test < self.use.at and self._is_about(check)]
        if earlier and (any(check.is_exact for check in earlier) or self._may_be_none()):
            yield from self._tested(earlier)
        if is_none(scope, self.use.operand):
            search = Search(self.program, scope, self.use.operand)
            witness = find_witness(search, lambda _: ([], None))
            yield from [Case(witness, True)] if witness else ()
        if self.is_local and scope.kind == "function":
            for part in [part for part in self.parts if is_none(scope, part)][:1]:
                yield from self._assigned(part)
        for part in self.parts:
            if isinstance(scope.values[part], (v.Call, v.Subscript)):
                source = source_of(self.program, scope, part)
                yield from self._returned(part, source) if source else ()
            elif not own and (ground := left_to_default(self.program, scope, part)):
                yield from self._defaulted(part, ground)

    def _is_about(self, check: Check) -> bool:
        return not self.is_local or not set(self.parts).isdisjoint(
            exposed(self.scope, check.subject)
        )

    def _may_be_none(self) -> bool:
        """Whether what a test of its truth turns away is None, rather than something empty."""
        program, scope = self.program, self.scope
        return self.use.exception == "AttributeError" and any(
            source_of(program, scope, part)
            or NoneValue in map(type, plain_type_of(program, scope, part))
            for part in self.parts
            if not is_none(scope, part)
        )

    def _tested(self, checks: list[Check]) -> Iterator[Case]:
        program, scope, operand = self.program, self.scope, self.use.operand
        search = Search(program, scope, operand, checks=[check.test for check in checks])
        is_exact = any(check.is_exact for check in checks)

        def pivot(path: Path) -> Step | None:
            term = search.term(path, operand)
            for step in path.steps if term[0] != "literal" else ():
                facts = step.facts or Facts()
                if facts.value(term) is None if is_exact else facts.truths.get(term) is False:
                    return step
            return None

        def turns(path: Path) -> Turns | None:
            step = pivot(path)
            if step is None:
                return None
            if not search.holds_use(step.statement):
                if not self.is_local:
                    return None  # the test may be for another state of the object
                if is_guarded_after(search, path, step):
                    return [step], Doubt.RELATED_TESTS
            if self.parts and all(is_found_by_decorator(program, scope, at) for at in self.parts):
                return [step], None if is_always else Spared.CHECKED_BY_HELPER
            is_expected = (
                is_always
                or _is_for_none(search, step, checks)
                or any(is_seen_to_miss(program, scope, part) for part in self.parts)
            )
            return [step], self._interference(step.value) if is_expected else Spared.DEFENSIVE_TEST

        is_always = all(map(pivot, search.paths))
        if witness := find_witness(search, turns):
            yield Case(witness, is_exact and search.is_complete and is_always)

    def _assigned(self, part: Id) -> Iterator[Case]:
        search = Search(self.program, self.scope, self.use.operand)

        def turns(path: Path) -> Turns | None:
            if path.names.get(self.name) != literal(None):
                return None
            pivots = self._pivots(search, path)
            if follows_handled_failure(search, pivots):
                return pivots, Spared.MISS_HANDLED
            if not is_taken_by_a_caller(search, path, pivots, surely=False):
                return pivots, Spared.NO_CALLER
            is_guarded = len(self.parts) > 1 and is_guarded_after(search, path, pivots[-1])
            return pivots, Doubt.RELATED_TESTS if is_guarded else self._interference(part)

        if witness := find_witness(search, turns):
            is_seen = is_taken_by_a_caller(search, witness.path, witness.pivots, surely=True)
            is_certain = search.is_complete and all(map(turns, search.paths))
            yield Case(witness, is_certain, is_weak=not is_seen)

    def _returned(self, part: Id, source: Source) -> Iterator[Case]:
        program, scope, operand = self.program, self.scope, self.use.operand
        ground = next(grounds_for(program, scope, self.use, part, source, self.checks), None)
        if ground is None:
            return
        is_always = source.kind is Kind.ALWAYS
        search = Search(program, scope, operand, none=part)

        def turns(path: Path) -> Turns | None:
            if self.name and operand != part and search.term(path, operand) != opaque(part):
                return None
            doubt = None if is_always else self._precaution(search, path, part, source)
            return self._pivots(search, path), doubt or self._interference(part)

        if witness := find_witness(search, turns):
            is_certain = is_always and self.parts == [part] and not witness.doubt
            when = source.kind.value or "on this path"
            yield Case(witness, is_certain, when, (*source.evidence, ground))

    def _defaulted(self, part: Id, ground: Evidence) -> Iterator[Case]:
        search = Search(self.program, self.scope, self.use.operand, none=part)

        def turns(path: Path) -> Turns | None:
            if path.names.get(self.name) != opaque(part):
                return None
            is_guarded = any(step.is_free for step in path.steps)
            return [], Doubt.RELATED_TESTS if is_guarded else self._interference(part)

        if witness := find_witness(search, turns):
            yield Case(witness, False, "by default", (ground,))

    def _pivots(self, search: Search, path: Path) -> list[Step]:
        """The assignment, the test that chooses its value, and where other ones are missed."""
        if not self.is_local or not path.since_assigned:
            return []
        assignment = path.since_assigned[0]
        choosing = [step for step in path.steps if step.statement == assignment.statement]
        return [*choosing, *skips(search, path)]

    def _precaution(self, search: Search, path: Path, part: Id, source: Source) -> Reason | None:
        """What the code does about a miss, other than to test the result."""
        program, scope = self.program, self.scope
        if is_found_by_decorator(program, scope, part):
            return Spared.CHECKED_BY_HELPER
        keys = subjects(scope, part, 0 if source.kind is Kind.INPUT else 2)
        if source.function and (call := scope.get(part, v.Call)) and not scope.arguments(call):
            keys = {scope.path(call.func)}
        for step in filter(search.is_guard, path.steps):
            tested = subjects(scope, step.value)
            # A test of the whole form or request is not about one of its fields.
            if keys & tested if source.kind is Kind.INPUT else overlap(tested, keys):
                return Doubt.RELATED_TESTS
        for call_id, call in scope.calls() if source.kind is Kind.QUERY else ():
            is_earlier = scope.statement_of(call_id) < scope.statement_of(part)
            is_given = is_earlier and not keys.isdisjoint(map(scope.path, scope.arguments(call)))
            if is_given and _is_apart(program, scope, call_id, part):
                return Spared.CHECKED_BY_HELPER
        handler = hiding_handler(program, scope, scope.values[self.use.at])
        is_narrow = handler and len(scope.block(handler.parent)) <= _NARROW_TRY
        return (
            Spared.MISS_HANDLED if is_narrow or (handler and source.kind is Kind.FAILURE) else None
        )

    def _interference(self, start: Id) -> Reason | None:
        """What, between a place and the use, may set the value or refuse None."""
        scope, name = self.scope, self.name
        if self.is_local and is_bound_by_closure(scope, name):
            return Spared.MAY_BE_SET
        for at in range(start + 1, self.use.operand) if name else ():
            if _refuses_none(self.program, scope, at, name):
                return Spared.CHECKED_BY_HELPER
            if not self.is_local and _runs_other_code(self.program, scope, at):
                return Spared.MAY_BE_SET
        return None


def may_start_case(program: Program, scope: Scope, part: Id) -> bool:
    """Whether None may come from one of the `exposed` values, with no test to suggest it."""
    kind = type(scope.values[part])
    if kind is v.Call or kind is v.Subscript:
        return source_of(program, scope, part) is not None
    return is_none(scope, part) or left_to_default(program, scope, part) is not None


def _is_for_none(search: Search, step: Step, checks: list[Check]) -> bool:
    """Whether a step leads into a branch that is written for None, and not merely around one."""
    scope, statements = search.scope, search.scope.body.statements
    if not any(check.sends_none(scope, step.value, step.holds) for check in checks):
        return False
    if not step.holds and scope.get(step.value, v.Logical):
        return False  # the `else` of `x and ...` is for the other operands too
    block = scope.block(step.statement, "body" if step.holds else "else")
    is_elif = not step.holds and [statements[index].kind for index in block] == ["if"]
    return search.holds_use(step.statement) or (bool(block) and not is_elif)


def _refuses_none(program: Program, scope: Scope, call_id: Id, name: str) -> bool:
    """Whether a call is given a name, and may raise or exit upon a test of it when it is None."""
    call = scope.get(call_id, v.Call)
    if call is None or name not in map(scope.path, scope.arguments(call)):
        return False
    for site in callees(program, scope, call_id):
        function = site.callee
        for number in (number for number, at in site.match().passed if scope.path(at) == name):
            run = Evaluator(program, function, {number: (None,)})
            spelled = function.header.parameters[number].name
            for index, statement in enumerate(function.body.statements):
                tests = [test for test, _ in function.tests(statement)]
                tests += statement.operands[:1] * (statement.kind == "assert")
                is_about = any(spelled in subjects(function, test) for test in tests)
                if (
                    is_about
                    and run.may_reach(statement)
                    and (
                        statement.kind in ("raise", "assert") or cuts_off(program, function, index)
                    )
                ):
                    return True
    return False


def _is_apart(program: Program, scope: Scope, call_id: Id, query: Id) -> bool:
    """Whether a call is neither a log nor one of the steps that build a query."""
    if action_of(program, scope, call_id, OUTPUT):
        return False
    own = scope.statement_of(call_id)
    reads = scope.each(
        range(scope.body.statements[scope.statement_of(query)].first_value, query), v.Local
    )
    return all(scope.statement_of(scope.origin(read)) != own for read, _ in reads)


def _runs_other_code(program: Program, scope: Scope, at: Id) -> bool:
    """Whether a value lets code run that could set an attribute, an entry or a global."""
    value = scope.values[at]
    if type(value) is not v.Call:
        is_store = any(store.target == at for store in scope.body.stores)
        return is_store or isinstance(value, (v.Await, v.Yield, v.Entered))
    return not action_of(program, scope, at, OUTPUT)
