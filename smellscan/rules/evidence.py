"""The steps of proof that rules of several families share."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.assignments import attribute_assignments
from smellscan.dataflow.conditions.exits import is_in_force
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Modelled,
    Super,
    Type,
)

_MAX_STEPS = 4


def provider(program: Program, module_name: str) -> str:
    """Where a library module comes from: "pandas 3.0.1" or "Python 3.11"."""
    found = program.libraries.find(module_name.partition(".")[0])
    if found and found.is_stdlib:
        return "Python {}.{}".format(*program.libraries.environment.version)
    distribution = program.libraries.distribution(module_name)
    if distribution is None:
        return module_name.partition(".")[0]
    return f"{distribution.name} {distribution.version}"


def describe(atom: Atom) -> str:
    """An alternative of a type, in a few words: "a DataFrame"."""
    if type(atom) is Instance:
        name = atom.cls.name
        return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"
    if isinstance(atom, (ClassValue, Super)):
        return f"the class {atom.cls.name}"
    if type(atom) is Function:
        return f"the function {atom.scopes[-1].name}"
    if type(atom) is Importable:
        return f"the module {atom.name}"
    return atom.describe() if isinstance(atom, Modelled) else "None"


def describe_type(type_: Type) -> str:
    """A whole type, in a few words."""
    return " or ".join(dict.fromkeys(map(describe, type_)))


def part_evidence(scope: Scope, value_id: Id, part: Type) -> Evidence:
    """For a value of which only one alternative is known."""
    text = f"`{scope.quote(value_id)}` is {describe_type(part)}, unless another is handed in"
    return Evidence(text)


def handler_evidence(program: Program, scope: Scope, item: v.Value) -> list[Evidence]:
    """The broad handler that would hide a failure here, if there is one."""
    clause = hiding_handler(program, scope, item)
    if clause is None:
        return []
    if clause.kind == "with":
        text = "`suppress(...)`"
    else:
        types = clause.operands[0]
        text = "a bare `except`" if types == NONE else f"`except {scope.quote(types)}`"
    return [Evidence(f"{text} would hide this failure", scope.head(clause))]


def origin_evidence(program: Program, scope: Scope, value_id: Id, type_: Type) -> list[Evidence]:
    """How a value got its type, a step for each assignment or call that carried it."""
    steps: list[Evidence] = []
    what = describe_type(type_)
    for _ in range(_MAX_STEPS):
        step = next(_steps(program, scope, value_id), None)
        if step is None:
            break
        subject = f"`{scope.quote(value_id, 40)}`"
        scope, value_id, place, how = step
        text = f"{subject} is {what}, {how}" if not steps else f"{subject} is {how}"
        steps.append(Evidence(text, scope.head(place)))
        if value_id == NONE:
            break
    if not steps and not all(isinstance(atom, (Importable, ClassValue)) for atom in type_):
        steps.append(Evidence(f"`{scope.quote(value_id)}` is {what}"))
    return steps


def _steps(program: Program, scope: Scope, value_id: Id) -> Iterator[tuple[Scope, Id, Id, str]]:
    """Each place that gives a reference its value: its scope, the value, the place, and how."""
    value = scope.values[value_id]
    if scope.method_of_self(value_id):
        return
    if type(value) is v.Local:
        tested = scope.get(value.value, v.Tested)
        if (
            tested
            and scope.last_name(tested.test) == "isinstance"
            and tested.holds
            and is_in_force(program, scope, tested)
        ):
            yield scope, NONE, tested.test, f"by `{scope.quote(tested.test)}`"
        for binding in scope.reaching(value.value):
            yield from _binding_steps(program, scope, binding)
    elif isinstance(value, (v.Outer, v.Attr)):
        for symbol in reference_symbols(program, scope, value_id):
            if type(symbol) is Binding and symbol.scope.module.in_project:
                yield from _binding_steps(program, symbol.scope, symbol.id)
    if type(value) is v.Attr:
        for made in attribute_assignments(program, type_of(program, scope, value.base), value.name):
            if isinstance(made, Binding):
                yield from _binding_steps(program, made.scope, made.id)
            else:
                yield from _assignment_steps(made.scope, made.target, made.value, made.annotation)


def _binding_steps(
    program: Program, scope: Scope, binding: Id
) -> Iterator[tuple[Scope, Id, Id, str]]:
    value = scope.values[binding]
    if type(value) is v.Bound:
        yield from _assignment_steps(scope, binding, value.value, value.annotation)
    elif type(value) is v.Param:
        annotation = scope.header.parameters[value.index].annotation
        if annotation != NONE:
            yield scope, NONE, binding, f"declared as `{scope.outer.quote(annotation)}`"
            return
        for site in callers(program, scope):
            argument = site.match().argument(value.index)
            if argument != NONE:
                passed = site.scope.quote(argument)
                yield site.scope, argument, argument, f"passed as `{passed}` by its caller"


def _assignment_steps(
    scope: Scope, place: Id, value_id: Id, annotation: Id
) -> Iterator[tuple[Scope, Id, Id, str]]:
    value = scope.get(value_id, v.Value)
    if annotation != NONE:
        yield scope, NONE, place, f"declared as `{scope.quote(annotation)}`"
    elif type(value) is v.Caught:
        yield scope, NONE, place, f"caught by `except {scope.quote(value)}`"
    elif type(value) is v.Element:
        yield scope, NONE, place, f"an item of `{scope.quote(value)}`"
    elif type(value) is v.Unpacked:
        yield scope, NONE, place, f"unpacked from `{scope.quote(value.value)}`"
    elif type(value) is v.Const and value.value is None:
        return
    elif value and not isinstance(value, (v.Imported, v.Defined, v.Opaque)):
        yield scope, value_id, place, f"from `{scope.quote(value)}`"
