"""Tests as formulas over terms, and whether some of them can all hold."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from smellscan.dataflow.evaluate import UNKNOWN, Items, constant, constants, decided, only
from smellscan.dataflow.terms import Term
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_MAX_LISTED = 12
_NEVER_NONE = (v.Display, v.DictDisplay, v.Comprehension, v.FString, v.Binary, v.Defined)
PROBES = ("isinstance", "hasattr", "callable")  # None is taken to fail them
_NEGATED = {"!=": "==", "is not": "is", "not in": "in", ">=": "<", "<=": ">"}


def literal(value: object) -> Term:
    """The term of a constant."""
    return "literal", value, ()


def opaque(value_id: Id) -> Term:
    """The term of a value that is equal only to itself."""
    return "opaque", value_id, ()


def equality(subject: Term, value: object) -> Term:
    """`subject == value`, and `subject is value`."""
    return "==", "", (subject, literal(value))


class Reader(Struct, frozen=True):
    """Reads expressions on one path. A call that is written twice is taken to give one value."""

    program: Program
    scope: Scope
    names: Mapping[str, Term]  # what the path has assigned, by how it is spelled

    def held(self, value_id: Id) -> Term:
        """The term that a name holds once it is assigned a value."""
        value = self.scope.values[value_id]
        if isinstance(value, _NEVER_NONE):
            return "object", value_id, ()
        if type(value) is v.Await:
            return self.held(value.value)
        is_made = isinstance(value, (v.Call, v.Element, v.Unpacked, v.Entered, v.Imported))
        return opaque(value_id) if is_made else self.term(value_id)

    def term(self, value_id: Id) -> Term:
        """The term of an expression."""
        scope = self.scope
        value, path = scope.values[value_id], scope.path(value_id)
        if path in self.names:
            return self.names[path]
        if type(value) is v.Const:
            return literal(value.value)
        if path and type(value) is not v.Local and path.partition(".")[0] not in self.names:
            known = constant(self.program, scope, value_id)
            if known is not ...:
                return literal(known)
        if isinstance(value, (v.Local, v.Outer)):
            return "name", value.name, ()
        if type(value) is v.Compare and len(value.ops) == 1:
            return self._compared(value.ops[0], *value.operands)
        if type(value) is v.Matches and value.constants and not value.classes:
            subject = self.term(value.subject)
            return "or", "", tuple(("==", "", (subject, self.term(c))) for c in value.constants)
        if type(value) is v.Matches and scope.source(value) == "None":
            return equality(self.term(value.subject), None)
        if type(value) is v.Matches:
            return literal(True) if decided(self.program, scope, value_id) else opaque(value_id)
        parts = tuple(map(self.term, operands(value)))
        if type(value) is v.Logical or (type(value) is v.Unary and value.op == "not"):
            return value.op, "", parts
        if type(value) is v.Call and scope.path(value.func) in ("len", "bool") and value.args:
            return "truth", "", parts[1:2]
        if type(value) is v.Call and scope.path(value.func) in PROBES and value.args:
            return "probe", "", (parts[1], *parts)
        label = getattr(value, "name", "") or getattr(value, "op", "")
        return (type(value).__name__, label, parts) if parts else opaque(value_id)

    def _compared(self, op: str, left_id: Id, right_id: Id) -> Term:
        if op in _NEGATED:
            return "not", "", (self._compared(_NEGATED[op], left_id, right_id),)
        left, right = self.term(left_id), self.term(right_id)
        if op == "in":
            listed = only(constants(self.program, self.scope, right_id))
            scalars = listed.scalars if type(listed) is Items else None
            if scalars is not None and len(scalars) <= _MAX_LISTED:
                return "or", "", tuple(equality(left, scalar) for scalar in scalars)
            return "in", "", (left, right)
        if left[0] == "truth" and right == literal(0) and op in (">", "=="):
            return left if op == ">" else ("not", "", (left,))
        if op in ("<", ">"):
            return "<", "", (left, right) if op == "<" else (right, left)
        return "==", "", (right, left) if left[0] == "literal" else (left, right)


class Facts(Struct, frozen=True):
    """What the tests on a path have shown."""

    equal: dict[Term, Any] = {}  # the constants that terms are
    truths: dict[Term, bool] = {}

    def value(self, term: Term) -> Any:
        """The constant that a term is; else UNKNOWN."""
        return term[1] if term[0] == "literal" else self.equal.get(term, UNKNOWN)

    def truth(self, term: Term) -> bool | None:
        """The truth of a term, if it is settled."""
        kind, _, parts = term
        if kind in ("not", "truth"):
            inner = self.truth(parts[0])
            return None if inner is None else inner == (kind == "truth")
        if kind in ("and", "or"):
            outcomes, decisive = list(map(self.truth, parts)), kind == "or"
            return decisive if decisive in outcomes else None if None in outcomes else not decisive
        if (known := self.value(term)) is not UNKNOWN:
            return bool(known)
        if kind == "probe" and self.value(parts[0]) is None:
            return False
        compared = self._compared(kind, *parts) if kind in ("==", "<") else None
        return self.truths.get(term) if compared is None else compared

    def assuming(self, term: Term, holds: bool) -> Iterator["Facts"]:
        """Each way in which a term can have a truth; none if these facts rule that out."""
        kind, _, parts = term
        if (known := self.truth(term)) is not None:
            yield from [self] * (known == holds)
        elif kind in ("not", "truth"):
            yield from self.assuming(parts[0], holds == (kind == "truth"))
        elif kind in ("and", "or"):
            decisive = kind == "or"
            if holds == decisive:
                yield from self.assuming(parts[0], decisive)
            for facts in self.assuming(parts[0], not decisive):
                yield from facts.assuming((kind, "", parts[1:]), holds)
        elif kind == "==" and holds and parts[1][0] == "literal":
            equal = self.equal | {parts[0]: parts[1][1]}
            if all(Facts(equal).truth(each) in (None, was) for each, was in self.truths.items()):
                yield Facts(equal, self.truths)
        else:
            yield Facts(self.equal, self.truths | {term: holds})

    def _compared(self, op: str, left: Term, right: Term) -> bool | None:
        first, second = self.value(left), self.value(right)
        if op == "<":
            are_numbers = isinstance(first, (int, float)) and isinstance(second, (int, float))
            return first < second if are_numbers else None
        if second is UNKNOWN:
            return None
        if first is not UNKNOWN:
            return bool(first == second)
        differs = self.truths.get(left) == (not second) or (second is None and left[0] == "object")
        return False if differs else None
