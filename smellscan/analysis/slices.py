"""What a value is computed from, within its scope."""

from collections.abc import Iterable, Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.scope import Scope

_FIELDS: dict[type[v.Value], tuple[str, ...]] = {
    v.Bound: ("value",),
    v.Local: ("value",),
    v.Attr: ("base", "refined"),
    v.Subscript: ("base", "index", "refined"),
    v.Slice: ("lower", "upper", "step"),
    v.Call: ("func", "args", "keywords"),
    v.Keyword: ("value",),
    v.Starred: ("value",),
    v.Await: ("value",),
    v.Yield: ("value",),
    v.Element: ("iterable",),
    v.Unpacked: ("value",),
    v.Entered: ("manager",),
    v.Display: ("items",),
    v.DictDisplay: ("keys", "items"),
    v.Comprehension: ("item", "key", "loops", "conditions"),
    v.FString: ("parts",),
    v.Formatted: ("value", "spec"),
    v.Binary: ("left", "right"),
    v.Unary: ("operand",),
    v.Logical: ("operands",),
    v.Compare: ("operands",),
    v.Matches: ("subject",),
    v.Choice: ("when_true", "when_false"),
    v.OneOf: ("options",),
    v.Tested: ("value",),
}
GROWING = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "appendleft"})


def operands(value: v.Value) -> Iterator[Id]:
    """The values that one is made of. The test of a Choice only selects, and is left out."""
    for name in _FIELDS.get(type(value), ()):
        field = getattr(value, name)
        yield from (one for one in (field if type(field) is list else [field]) if one != NONE)


def sources(scope: Scope, *starts: Id) -> list[Id]:
    """Some values and all that flows into them, in order of evaluation."""
    found = {one for one in starts if one != NONE}
    pending = list(found)
    while pending:
        for operand in operands(scope.values[pending.pop()]):
            if operand not in found:
                found.add(operand)
                pending.append(operand)
    return sorted(found)


def filled_sources(scope: Scope, *starts: Id) -> list[Id]:
    """`sources`, with what the scope puts into the local containers among them."""
    fillings = list(_fillings(scope))
    found = sources(scope, *starts)
    while True:
        names = {local.name for _, local in scope.each(found, v.Local)}
        if scope.receiver:
            names.discard(scope.header.parameters[0].name)
        added = [one for name, ids in fillings if name in names for one in ids]
        fillings = [one for one in fillings if one[0] not in names]
        if not added:
            return found
        found = sources(scope, *found, *added)


def words_in(scope: Scope, ids: Iterable[Id]) -> str:
    """The names and string literals among some values, joined by spaces."""
    words = []
    for one in ids:
        value = scope.values[one]
        word = value.value if isinstance(value, v.Const) else getattr(value, "name", None)
        if isinstance(word, str):
            words.append(word)
    return " ".join(words)


def _fillings(scope: Scope) -> Iterator[tuple[str, list[Id]]]:
    for _, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        if method and method.name in GROWING:
            yield _root_name(scope, method.base), [*call.args, *call.keywords]
    for store in scope.body.stores:
        item = scope.get(store.target, v.Subscript)
        yield _root_name(scope, store.target), [store.value, item.index if item else NONE]


def _root_name(scope: Scope, value_id: Id) -> str:
    value = scope.values[value_id]
    while isinstance(value, (v.Attr, v.Subscript)):
        value = scope.values[value.base]
    return value.name if isinstance(value, v.Local) else ""
