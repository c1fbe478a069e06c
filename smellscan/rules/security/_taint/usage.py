"""The words that say what a value is: those of where it comes from, and of where it goes."""

from collections.abc import Iterator

from smellscan.dataflow.slices import inflows, sources, users, words_in
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope


def words_about(program: Program, scope: Scope, values: list[Id]) -> str:
    """Names and literals that bear on some values. Those that only stand beside them do not."""
    known = [value_id for value_id in values if value_id != NONE]
    return words_in(scope, [*_makers(scope, known), *_takers(program, scope, known)])


def _makers(scope: Scope, values: list[Id]) -> list[Id]:
    """What they are taken from. Of a call's arguments only text counts, such as an address."""

    def parts(value: v.Value) -> list[Id]:
        if type(value) is not v.Call:
            return inflows(value)
        return [value.func, *(text for given in value.args for text in _texts(scope, given))]

    return sources(scope, *values, parts=parts)


def _takers(program: Program, scope: Scope, values: list[Id]) -> Iterator[Id]:
    """The functions, keywords, keys, variables and texts that they are put into."""
    found, pending = set(values), list(values)
    while pending:
        value_id = pending.pop()
        yield from (store.target for store in scope.body.stores if store.value == value_id)
        for user_id in users(program, scope).get(value_id, ()):
            user = scope.values[user_id]
            if type(user) is v.Call:
                yield from _makers(scope, [user.func])
            elif type(user) is v.DictDisplay:
                entries = zip(user.keys, user.items, strict=True)
                yield from (key for key, held in entries if held == value_id and key != NONE)
            elif type(user) is v.Compare:
                yield from _makers(scope, user.operands)
            elif user_id not in found:
                yield from (user_id, *_texts(scope, user_id))
                found.add(user_id)
                pending.append(user_id)


def _texts(scope: Scope, value_id: Id) -> list[Id]:
    made = scope.origin(value_id)
    value = scope.values[made]
    parts = inflows(value) if isinstance(value, (v.FString, v.Binary)) else [made]
    return [part for part, _ in scope.each(parts, v.Const)]
