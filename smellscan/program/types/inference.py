"""The evaluators that give values their types."""

from __future__ import annotations

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import literal_type
from smellscan.program.types.members import BY_TEST
from smellscan.program.types.model import Atom, Type, Unknown, Why
from smellscan.program.types.value_types import RECURSIVE, RULES

_PARAMETER = Why.PARAMETER  # reading an enum's member is slow
_ANNOTATION = Within.ANNOTATION


def type_of(program: Program, scope: Scope, value_id: Id) -> Type:
    """The type of a value. An unannotated parameter has what all its callers pass."""
    plain: Inference
    with_callers: Inference
    plain, with_callers, _ = program.evaluators or evaluators(program)
    type_ = plain.type_of(scope, value_id)
    for atom in type_:  # `_lacks_callers`, without the cost of a call
        if type(atom) is Unknown and atom.why is _PARAMETER:
            return with_callers.type_of(scope, value_id)
    return type_


@query(on_cycle=())
def typed_calls(program: Program, scope: Scope) -> tuple[tuple[Id, v.Call, Type], ...]:
    """Every call of a scope, with the type of what is called. Several rules go through them."""
    calls = scope.calls()
    return tuple([(number, call, type_of(program, scope, call.func)) for number, call in calls])


def plain_type_of(program: Program, scope: Scope, value_id: Id) -> Type:
    """The type of a value, without a look at callers. Cheaper, and it depends on fewer files."""
    plain: Inference = (program.evaluators or evaluators(program))[0]
    return plain.type_of(scope, value_id)


def observed_type_of(program: Program, scope: Scope, value_id: Id) -> Type:
    """What a value is seen to be, whatever the project's annotations say. They can be wrong."""
    observed = evaluators(program)[2].type_of(scope, value_id)
    if any(map(_is_from_test, observed)) and not scope.module.is_test:
        return tuple(atom for atom in observed if not _is_from_test(atom)) or observed
    return observed


def _is_from_test(atom: Atom) -> bool:
    """Shipped code runs without what tests put in its attributes."""
    return type(atom) is Unknown and atom.name.startswith(BY_TEST)


def evaluators(program: Program) -> tuple[Inference, Inference, Inference]:
    """The plain evaluator, the one that looks at callers, and the one that doubts annotations."""
    if program.evaluators is None:
        plain = Inference(program, None)
        doubting = Inference(program, plain, doubts_annotations=True)
        program.evaluators = plain, Inference(program, plain), doubting
    found: tuple[Inference, Inference, Inference] = program.evaluators
    return found


class Inference:
    """An Evaluator. With a `plain` one to find callers, it also looks at what they pass."""

    def __init__(
        self, program: Program, plain: Inference | None, *, doubts_annotations: bool = False
    ) -> None:
        self.program = program
        self.tracker = program.tracker
        self.plain = plain
        self.doubts_annotations = doubts_annotations
        self.depth = 0
        self.root: Inference = self

    def type_of(self, scope: Scope, value_id: Id) -> Type:
        """The type of a value."""
        plain = self.plain
        if plain:
            if not scope.module.in_project:
                return plain.type_of(scope, value_id)
            if not self.doubts_annotations:
                type_ = plain.type_of(scope, value_id)
                if not _lacks_callers(type_):
                    return type_
        values, is_function = scope.values, scope.kind == "function"
        value = values[value_id]
        kind = type(value)
        key: tuple[object, ...]
        if kind is v.Local and is_function:
            value_id = value.value  # type: ignore[union-attr]  # reads share their binding's answer
            value = values[value_id]
            kind = type(value)
        if kind is v.Const:
            return literal_type(self.program, value.value)  # type: ignore[union-attr]
        key = self, scope, value_id
        if is_function and (kind is v.Attr or kind is v.Outer or kind is v.Local):
            read, member = value, ""
            if type(value) is v.Attr and value.refined == NONE:  # a member of one name has one type
                read, member = values[value.base], value.name
            if type(read) is v.Local:
                key = self, scope, read.value, member
            elif type(read) is v.Outer and read.refined == NONE:
                body = scope.body
                is_in_annotation = body.contexts[read.context].kind is _ANNOTATION
                if is_in_annotation or body.declared_global:
                    key = self, scope, read.name, member, is_in_annotation
                else:  # functions side by side see the same names
                    key = self, scope.parent, read.name, member
        tracker = self.tracker
        known = tracker.answers.get(key)
        if known is None:
            args = self, scope, value_id, value
            found: Type = tracker.work_out(key, RECURSIVE, RULES[kind], args, scope.aspect)
        else:
            found, mask = known
            if mask and mask is not tracker.mask:
                tracker.mask = tracker.mask | mask if tracker.mask else mask
        return found

    def supposing(self, scope: Scope, given: dict[Id, Type]) -> Inference:
        """An evaluator in which some values of one scope have given types."""
        return _Supposition(self, scope, given)


class _Supposition(Inference):
    """Short-lived, so it keeps its answers to itself."""

    def __init__(self, parent: Inference, scope: Scope, given: dict[Id, Type]) -> None:
        super().__init__(parent.program, parent.plain, doubts_annotations=parent.doubts_annotations)
        self.root = parent.root
        self.depth = parent.depth + 1
        self._parent = parent
        self._scope = scope
        self._known = given
        self._first = min(given)

    def type_of(self, scope: Scope, value_id: Id) -> Type:
        if scope is not self._scope or value_id < self._first:
            return self._parent.type_of(scope, value_id)
        type_ = self._known.get(value_id)
        if type_ is None:
            value = scope.values[value_id]
            self._known[value_id] = RECURSIVE
            type_ = RULES[type(value)](self, scope, value_id, value)
            self._known[value_id] = type_
        return type_


def _lacks_callers(type_: Type) -> bool:
    for atom in type_:  # noqa: SIM110  # a generator would cost more than the test
        if type(atom) is Unknown and atom.why is _PARAMETER:
            return True
    return False
