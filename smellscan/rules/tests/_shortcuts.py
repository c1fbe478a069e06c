"""Branches that hand back a written answer for a written input, and the tests that they serve."""

from collections.abc import Hashable, Iterator
from itertools import islice, product

from msgspec import Struct

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.reach import Step, Walk, calls_by_name
from smellscan.dataflow.terms import is_literal, subterms, term_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Constants = frozenset[Hashable]
_PLAIN_NUMBERS = (None, -1, 0, 1, 2)
_LITERALS = (v.Const, v.Display, v.DictDisplay)
_CONVERSIONS = ("list", "tuple", "set", "sorted", "str", "int", "float")
_CALLER_DEPTH = 2
_MAX_INPUTS = 4  # more make a table of real cases


class Shortcut(Struct, frozen=True):
    """`if condition: return answer`, where the condition compares parameters with literals."""

    function: Scope
    condition: Id
    answer: Id
    inputs: list[Constants]  # the constants of each input that meets the condition

    @property
    def is_verdict(self) -> bool:
        """Whether the answer is a yes, a no or nothing, which a test may expect by chance."""
        return self.function.source(self.answer) in ("True", "False", "None")


def shortcuts(function: Scope) -> Iterator[Shortcut]:
    """Those of a function that otherwise computes its result from the same parameters."""
    for condition, answer in _branches(function):
        inputs = _inputs(function, condition)
        if function.loops(function.values[answer]):
            continue  # an exit from a loop is part of the computation
        is_written = 0 < len(inputs) <= _MAX_INPUTS and is_literal(term_of(function, answer))
        if is_written and _computes(function, condition):
            shortcut = Shortcut(function, condition, answer, inputs)
            # A verdict on several names is a list of the members of a kind.
            names = [given for given in inputs if all(isinstance(one, str) for one in given)]
            if not shortcut.is_verdict or len(names) < 2:
                yield shortcut


def served_tests(program: Program, shortcut: Shortcut) -> list[tuple[Constants, Step]]:
    """Each input of a shortcut that a test has, with its answer, and that test's call."""
    function = shortcut.function
    inputs = [given for given in shortcut.inputs if _is_peculiar(program, given)]
    answer = {part for part in _constants(function, shortcut.answer) if type(part) is not bool} - {
        None
    }
    route = _with_callers(program, function) if inputs else []
    served: dict[Constants, Step] = {}
    for call in (call for scope in route for call in calls_by_name(program, scope)):
        for given in inputs if call.scope.module.is_test else ():
            if given not in served and given | answer <= _written_in(program, call.scope):
                served[given] = call
        if len(served) == len(inputs):
            break
    return list(served.items())


def _branches(function: Scope) -> Iterator[tuple[Id, Id]]:
    """Each condition that leads straight to a returned value, and that value."""
    returns = function.body.returns
    for _, choice in function.each(returns, v.Choice):
        yield choice.test, choice.when_true
    if len(returns) < 2:
        return
    statements = function.body.statements
    for returned in returns:
        if returned != NONE and isinstance(function.values[returned], _LITERALS):
            statement = statements[index := function.statement_of(returned)]
            parent = statements[statement.parent] if statement.parent != NONE else None
            # A `return None` after other statements ends an action, and is no answer.
            is_answer = function.source(returned) != "None" or statement.parent == index - 1
            if parent and parent.kind in ("if", "case") and statement.block == "body" and is_answer:
                yield parent.operands[0], returned


def _inputs(function: Scope, condition: Id) -> list[Constants]:
    """The inputs that meet a condition; none if it asks anything but equality with literals."""
    match function.get(condition, v.Value):
        case v.Logical(op="and", operands=parts):
            each = [_inputs(function, part) for part in parts]
            combinations = islice(product(*each), _MAX_INPUTS + 1)
            return [frozenset().union(*combined) for combined in combinations]
        case v.Logical(op="or", operands=parts):
            each = [_inputs(function, part) for part in parts]
            return [one for some in each for one in some] if all(each) else []
        case v.Compare(ops=["=="], operands=[left, right]):
            return _given(function, left, [right]) or _given(function, right, [left])
        case v.Compare(ops=["in"], operands=[left, right]):
            display = function.get(right, v.Display)
            return _given(function, left, display.items) if display else []
        case v.Matches(subject=subject, constants=constants):
            return _given(function, subject, constants)
    return []


def _given(function: Scope, subject: Id, literals: list[Id]) -> list[Constants]:
    if not _is_input(function, subject):
        return []
    if not all(is_literal(term_of(function, one)) for one in literals):
        return []
    return [_constants(function, one) for one in literals]


def _is_input(function: Scope, value_id: Id) -> bool:
    """Whether a value is a parameter, a field or tidied form of one, or a tuple of those."""
    match function.values[function.origin(value_id)]:
        case v.Attr(base=inner) | v.Subscript(base=inner) | v.Call(func=inner, args=[]):
            return _is_input(function, inner)
        case v.Call(func=func, args=[inner]) if function.path(func) in _CONVERSIONS:
            return _is_input(function, inner)
        case v.Display(items=items):
            return bool(items) and all(_is_input(function, item) for item in items)
        case value:
            return type(value) is v.Param


def _computes(function: Scope, condition: Id) -> bool:
    """Whether what a condition asks about also goes into a result. Else it is a mode or a key."""
    if all(is_literal(term_of(function, one)) for one in function.body.returns if one != NONE):
        return any(one.kind in ("for", "while") for one in function.body.statements)
    asked = {label for kind, label, _ in subterms(term_of(function, condition)) if kind == "name"}
    compared = {
        operand
        for value in function.values
        if type(value) is v.Compare and value.ops in (["=="], ["in"])
        for operand in value.operands
    }
    return any(
        type(value) is v.Local and value.name in asked and number not in compared
        for number, value in enumerate(function.values[condition:], condition)
    )


def _constants(scope: Scope, value_id: Id) -> Constants:
    parts = subterms(term_of(scope, value_id))
    return frozenset(_normal(label) for kind, label, _ in parts if kind == "Const")


def _normal(literal: Hashable) -> Hashable:
    return literal.strip().lower() if isinstance(literal, str) else literal


def _is_peculiar(program: Program, given: Constants) -> bool:
    words = program.knowledge.load(Testing).base_cases
    for one in given:
        is_symbol = isinstance(one, str) and not any(map(str.isalnum, one))
        if not (is_symbol or one in words or one in _PLAIN_NUMBERS or one in ("0", "1")):
            return True
    return False


def _with_callers(program: Program, function: Scope) -> list[Scope]:
    """A function, and the shipped ones through which, by spelling, a test may reach it."""

    def follow(scope: Scope) -> Iterator[Step]:
        return (step for step in calls_by_name(program, scope) if not step.scope.module.is_test)

    callers = Walk([function], follow, depth=_CALLER_DEPTH, backwards=True)
    return [reached.scope for reached in callers]


@query(on_cycle=frozenset())
def _written_in(program: Program, scope: Scope) -> Constants:
    """The constants in a function, in its decorators and in the module's names that it reads."""
    found: set[Hashable] = set()
    top = scope.module.scope
    for number, value in enumerate(scope.values):
        if type(value) is v.Const:
            found.add(_normal(value.value))
        elif type(value) is v.Outer:
            found.add(_normal(constant(program, scope, number)))
            found.update(*(_constants(top, one) for one in top.body.bindings.get(value.name, ())))
    decorators = scope.definition.decorators if scope.definition else []
    return frozenset(found.union(*(_constants(scope.outer, one) for one in decorators)))


def is_known(program: Program, function: Scope, given: Constants) -> bool:
    """Whether the docstring or other shipped code has an input too."""
    route = _with_callers(program, function)
    texts = [one for one in given if isinstance(one, str) and len(one) > 1]
    if texts and all(text in function.header.docstring.lower() for text in texts):
        return True
    named = (one for text in texts for one in program.project.scopes_with("text:" + text))
    others = (one for one in (*route, *function.module.scopes, *named) if one is not function)
    return any(not one.module.is_test and given <= _written_in(program, one) for one in others)
