"""Expressions as trees that can be compared across functions, with local names written out."""

from collections.abc import Callable, Hashable, Iterator

from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

# A kind, a label such as a name or an operator, and the terms of the operands.
Term = tuple[str, Hashable, tuple["Term", ...]]
Rewrite = Callable[[Scope, Id], Term | None]
ABSENT: Term = ("absent", "", ())
_MAX_NODES = 300
_COMMUTATIVE = ("+", "*")
_NAMED_BY_THEIR_LOCAL = (v.OneOf, v.Imported, v.Defined, v.Opaque, v.Caught, v.Bound)


def term_of(scope: Scope, value_id: Id, rewrite: Rewrite | None = None) -> Term:
    """An expression's tree. `rewrite` may give the term of any part of it."""
    remaining = _MAX_NODES

    def build(number: Id) -> Term:
        nonlocal remaining
        remaining -= 1
        if number == NONE or remaining < 0:
            return ABSENT
        spelled, number = scope.values[number], scope.origin(number)
        value = scope.values[number]
        given = rewrite(scope, number) if rewrite else None
        if given:
            return given
        if type(spelled) is v.Local and isinstance(value, _NAMED_BY_THEIR_LOCAL):
            return "name", spelled.name, ()
        parts = tuple(map(build, operands(value)))
        if type(value) is v.Binary and value.op in _COMMUTATIVE:
            parts = tuple(sorted(parts, key=repr))
        is_name = isinstance(value, (v.Outer, v.Param))
        return "name" if is_name else type(value).__name__, _label(value), parts

    return build(value_id)


def subterms(term: Term) -> Iterator[Term]:
    """A term and all that is inside it."""
    yield term
    for part in term[2]:
        yield from subterms(part)


def words(term: Term) -> set[Hashable]:
    """The names, attributes and constants in a term."""
    return {label for kind, label, _ in subterms(term) if kind in ("name", "Attr", "Const")}


def is_literal(term: Term) -> bool:
    """Whether a term is constants, displays of them and operators on them."""
    plain = ("Const", "Display", "DictDisplay", "Binary", "Unary", "Compare", "Logical")
    return all(kind in plain for kind, _, _ in subterms(term))


def _label(value: v.Value) -> Hashable:
    if type(value) is v.Const:
        label: Hashable = value.value
        return label
    if type(value) is v.Compare:
        return tuple(value.ops)
    if type(value) is v.Unpacked:
        return value.index
    return next(filter(None, (getattr(value, field, "") for field in ("name", "op", "kind"))), "")
