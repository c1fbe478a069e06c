"""How a function refuses a call: tests that raise, assertions, and calls of validators."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from smellscan.conventions.words import says
from smellscan.dataflow.conditions import implied, never_returns, parts_of_test
from smellscan.dataflow.reach import below, functions_at
from smellscan.dataflow.slices import sources
from smellscan.dataflow.terms import subterms, term_of, words
from smellscan.facts import values as v
from smellscan.facts.model import Context, Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.route_guards import is_named_guard, refusals
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.change._matching import Words
from smellscan.rules.change._wording import Wording

_NOT_A_REFUSAL = ("NotImplementedError", "StopIteration", "StopAsyncIteration", "ImportError")
_GENERAL = frozenset({"self", "cls", "len", "isinstance", "get"})


class Validation(Struct, frozen=True):
    """One condition under which a call is refused, or one call of a validator."""

    scope: Scope
    place: Id
    text: str
    words: Words  # the names and constants that it looks at
    subjects: Words  # of those, the names
    error: str = ""  # the class of what it raises
    message: str = ""
    is_access: bool = False
    is_call: bool = False  # it leaves the checking to a validator

    def is_like(self, other: "Validation") -> bool:
        """Whether two look at the same things, or give the same message."""
        return self.words == other.words or self.message == other.message != ""

    @property
    def is_about_input(self) -> bool:
        """A check of globals alone is about the installation."""
        scope = self.scope
        used = [one for one in sources(scope, self.place) if not self.is_call or one != self.place]
        return any(
            isinstance(scope.values[one], (v.Param, v.Call)) or scope.last_name(one) == "request"
            for one in used
        )


@query(on_cycle=())
def validations(program: Program, function: Scope) -> tuple[Validation, ...]:
    """Those that a function spells itself. Each side of an `or` is one."""
    found: list[Validation] = []
    for index, statement in enumerate(function.body.statements):
        contexts = list(function.contexts(statement))
        if any(one.kind in (Within.HANDLER, Within.DEAD) for one in contexts):
            continue
        if statement.kind == "assert":
            found += _asserted(program, function, statement)
        elif _refuses(program, function, index):
            found += _conditions(program, function, index, contexts)
        elif statement.kind == "expr":
            found += _validator_call(program, function, statement)
    return tuple(found)


def validations_below(program: Program, function: Scope) -> list[Validation]:
    """Those of its decorators, its inner functions and its callees, two calls deep."""
    outer, scopes = function.outer, list(function.walk())
    for decorator in function.header.decorators:
        call = outer.get(decorator, v.Call)
        made = functions_at(program, outer, call.func if call else decorator)
        scopes += (inner for one in made for inner in one.walk())
    scopes += (reached.scope for reached in below(program, function, 2))
    return _of_all(program, [one for one in scopes if one is not function])


def validations_above(program: Program, function: Scope) -> list[Validation]:
    """Those of its callers outside the tests."""
    holders = [site.scope for site in callers(program, function)]
    return _of_all(program, [one for one in holders if not one.module.is_test])


def raised_classes(function: Scope) -> Counter[str]:
    """How often a function raises each class."""
    statements = function.body.statements
    return Counter(function.last_name(one.operands[0]) for one in statements if one.kind == "raise")


def _of_all(program: Program, scopes: list[Scope]) -> list[Validation]:
    functions = (one for one in dict.fromkeys(scopes) if one.kind == "function")
    return [validation for one in functions for validation in validations(program, one)]


def _refuses(program: Program, function: Scope, index: int) -> bool:
    statement = function.body.statements[index]
    operand = statement.operands[0] if statement.operands else NONE
    if statement.kind == "raise":
        is_new = function.get(operand, v.Call) or function.last_name(operand)[:1].isupper()
        return bool(is_new) and function.last_name(operand) not in _NOT_A_REFUSAL
    if statement.kind == "return":
        return any(refusals(program, function, function.value_range(index)))
    call = function.get(operand, v.Call) if statement.kind == "expr" else None
    if call is None or not call.args or function.literal(call.args[0]) == 0:
        return False  # `exit()` only ends the work
    return function.last_name(operand) == "abort" or never_returns(program, function, operand)


def _conditions(
    program: Program, function: Scope, index: int, contexts: list[Context]
) -> Iterator[Validation]:
    test = next((one for one in contexts if one.kind in (Within.TEST, Within.PASSED)), None)
    if test is None:
        return
    refusal = function.body.statements[index]
    texts = (one.value for _, one in function.each(function.value_range(index), v.Const))
    message = " ".join(one for one in texts if isinstance(one, str))
    error = function.last_name(refusal.operands[0])
    is_access = any(refusals(program, function, function.value_range(index)))
    condition = function.quote(test.value, 70)
    text = f"if {condition if test.holds else f'not ({condition})'}: {function.quote(refusal)}"
    for part in _alternatives(program, function, test.value, holds=test.holds):
        yield Validation(function, part, text, *_words(function, part), error, message, is_access)


def _asserted(program: Program, function: Scope, statement: Statement) -> Iterator[Validation]:
    test, message = statement.operands
    for part in _alternatives(program, function, test, holds=False):
        compare = function.get(part, v.Compare)
        is_for_types = function.last_name(part) == "isinstance" or function.path(part)
        if message != NONE or not (is_for_types or (compare and compare.ops == ["is not"])):
            text = function.quote(statement, 80)
            yield Validation(function, part, text, *_words(function, part), "AssertionError")


def _validator_call(
    program: Program, function: Scope, statement: Statement
) -> Iterator[Validation]:
    awaited = function.get(statement.operands[0], v.Await)
    call_id = awaited.value if awaited else statement.operands[0]
    if function.get(call_id, v.Call) and _is_validator(program, function, call_id):
        name = function.last_name(call_id)
        is_access = is_named_guard(program, name)
        subjects, text = _words(function, call_id)[1], function.quote(call_id, 80)
        yield Validation(
            function, call_id, text, frozenset({name}), subjects, is_access=is_access, is_call=True
        )


def _alternatives(program: Program, scope: Scope, test: Id, *, holds: bool) -> list[Id]:
    """The parts of a test, each of which gives it that outcome alone."""
    written = set(parts_of_test(scope, test))
    atoms = implied(program, scope, test, not holds)
    return [atom.test for atom in atoms if atom.scope is scope and atom.test in written]


def _words(scope: Scope, value_id: Id) -> tuple[Words, Words]:
    term = term_of(scope, value_id)
    constants = {label for kind, label, _ in subterms(term) if kind == "Const"}
    found = frozenset(words(term) - _GENERAL)
    return found, frozenset(one for one in found if one not in constants or isinstance(one, str))


def _is_validator(program: Program, function: Scope, call_id: Id) -> bool:
    """A call made only for the exception that it may raise."""
    name, wording = function.last_name(call_id), program.knowledge.load(Wording)
    called = [site.callee for site in callees(program, function, call_id)]
    if not called or not called[0].module.in_project:
        is_guard = says(name, wording.validating) and is_named_guard(program, name)
        return is_guard or says(name, wording.library_validator)
    statements = called[0].body.statements
    raises = any(one.kind == "raise" for one in statements) or any(
        called[0].last_name(one) == "abort" for one in called[0].body.calls
    )
    only_checks = all(one.kind in ("if", "raise") for one in statements)
    return raises and (only_checks or says(name, wording.validating))
