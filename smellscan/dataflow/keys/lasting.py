"""Follows a dict forwards, with the containers that hold it, to whatever may give it a key."""

from collections.abc import Iterator

from smellscan.dataflow.keys.making import Making, written_key
from smellscan.dataflow.records import added_by
from smellscan.dataflow.slices import users
from smellscan.dataflow.writes.changes import Escape, Exit, changes
from smellscan.dataflow.writes.local import WRITTEN_OUT, key_of, may_precede
from smellscan.dataflow.writes.parts import Place, may_be_same
from smellscan.dataflow.writes.plain import Action, Write, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

Depth = tuple[object, ...]  # the keys that lead from a container to the dict; `...` for any
_MAX_ROUNDS = 40
# What each makes of a container, in front of what its items hold. None hands them to a function.
_VIEWS: dict[str, Depth | None] = {
    **dict.fromkeys(("values", "sorted", "reversed", "iter", "filter"), (...,)),
    "items": (..., 1), "enumerate": (..., 1), "zip": (..., ...), "max": (), "min": (), "map": None,
}  # fmt: skip
_LOOKUPS = ("get", "pop", "setdefault")


def stays_without(program: Program, making: Making, key: object, read: Place) -> bool:
    """Whether nothing can add a key, or with `...` any key, before a read."""
    # Nothing holds a dict to its declaration, so any dict that gets the key may be this one.
    if making.is_declared and is_put_somewhere(program, key):
        return False
    return _Search(program, making, key, read).run()


def is_put_somewhere(program: Program, key: object) -> bool:
    """Whether some dict of the project may be given a key."""
    for scope in program.project.scopes_with(f"text:{key}"):
        written = [write.key for write in plain_writes(scope)]
        written += (at for _, display in scope.every(v.DictDisplay) for at in display.keys)
        if key in map(scope.literal, written):
            return True
    return not str(key).isidentifier()


class _Search:
    def __init__(self, program: Program, making: Making, key: object, read: Place) -> None:
        self._program = program
        self._making = making
        self._key = key
        self._read = read
        self._route = {(move.scope, move.id) for move in making.route}
        self._is_nested = any(move.path for move in making.route)
        given = (layout.given for layout in making.layouts)
        self._survives = next((keys.survives for keys in given if keys and keys.survives), None)
        self._seen: set[tuple[Place, Depth]] = set()
        self._pending: dict[Depth, list[Place]] = {}

    def run(self) -> bool:
        for move in self._making.route:
            if not move.scope.get(move.id, v.Const):
                keys = tuple(key if type(key) is str else ... for _, key in move.path)
                self._add((move.scope, move.id), keys)
        for _ in range(_MAX_ROUNDS):
            if not self._pending:
                return True
            depth = max(self._pending, key=len)
            if not self._follow(tuple(self._pending.pop(depth)), depth):
                return False
        return False

    def _add(self, place: Place, depth: Depth) -> None:
        if (place, depth) not in self._seen:
            self._seen.add((place, depth))
            self._pending.setdefault(depth, []).append(place)

    def _follow(self, places: tuple[Place, ...], depth: Depth) -> bool:
        found = changes(self._program, places, bool(depth))
        self._seen.update((alias, depth) for alias in found.aliases)
        writes = (write for write in found.writes if self._matters(write.scope, write.at))
        escapes = (escape for escape in found.escapes if self._matters(escape.scope, escape.at))
        if not found.is_complete or any(self._may_add(write, depth) for write in writes):
            return False
        if not all(self._is_followed(escape, depth) for escape in escapes):
            return False
        for scope, alias in found.aliases if self._survives and not depth else ():
            members = scope.each(users(self._program, scope).get(alias, ()), v.Attr)
            if any(self._matters(scope, member) for member, _ in members):
                return False
        for scope, alias in found.aliases if depth else ():
            for part, rest in _parts(self._program, scope, alias, depth):
                if rest is not None:
                    self._add((scope, part), rest)
                elif self._matters(scope, part):
                    return False
        return True

    def _matters(self, scope: Scope, at: Id) -> bool:
        """What comes after the read is too late, unless the dict outlives the call."""
        reader, read_id = self._read
        outlives = self._making.is_shared or self._making.parameters or self._making.is_declared
        if scope is reader and not outlives and not may_precede(scope, at, read_id):
            return False
        return not (self._survives and self._survives(scope, at))

    def _may_add(self, write: Write, depth: Depth) -> bool:
        if depth:
            is_new = write.action in (Action.ADDS, Action.SPREADS) and not write.into
            is_known = (write.scope, write.value) in self._route
            return is_new and not is_known and may_be_same(key_of(self._program, write), depth[0])
        holders = [kind for kind, _ in write.into[:1]]
        if holders == ["attribute"] or (not holders and write.scope.get(write.at, v.Attr)):
            return True  # as `frame.loc[...]` and `frame.columns` do
        added = added_by(self._program, write)
        return added is None or any(may_be_same(key, self._key) for key in added)

    def _is_followed(self, escape: Escape, depth: Depth) -> bool:
        scope, place = escape.scope, (escape.scope, escape.at)
        if escape.exit is not Exit.RETURNED:
            is_passed_through = isinstance(scope.values[escape.at], WRITTEN_OUT) or (
                scope.last_name(escape.at) in (*_LOOKUPS, "next", "cast", "dict")
            )
            return (is_passed_through and place in self._route) or any(
                write.at == escape.at
                and (scope, write.value) in self._route
                and not scope.get(write.at, v.Attr)
                for write in plain_writes(scope)
            )
        is_own = place in self._route or scope is self._read[0]
        if not self._is_nested or (is_own and not self._making.is_shared):
            return True
        # `changes` does not know that a part belongs to something which the caller also has.
        sites = callers(self._program, scope) if scope.module.in_project else ()
        for site in sites:
            self._add((site.scope, site.id), depth)
        return bool(sites)


def _parts(
    program: Program, scope: Scope, alias: Id, depth: Depth
) -> Iterator[tuple[Id, Depth | None]]:
    """What is taken out of a container, and may be or hold the dict. None if it is lost."""
    first, rest = depth[0], depth[1:]
    for user_id in users(program, scope).get(alias, ()):
        user = scope.values[user_id]
        if type(user) is v.Subscript and user.base == alias:
            if scope.get(user.index, v.Slice):
                yield user_id, depth
            elif may_be_same(first, written_key(scope, user.index)):
                yield user_id, rest
        elif type(user) is v.Element and type(first) is not str:
            yield user_id, rest
        elif type(user) is v.Unpacked and (user.rest or may_be_same(first, user.index)):
            yield user_id, depth if user.rest else rest
        elif type(user) is v.Starred or (type(user) is v.Keyword and not user.name):
            yield user_id, None
        elif type(user) is v.Call and scope.path(user.func) in _VIEWS:
            view = _VIEWS[scope.path(user.func)]
            yield user_id, None if view is None else (*view, *rest)
        elif type(user) is v.Attr:
            for call_id, call in scope.each(users(program, scope).get(user_id, ()), v.Call):
                key = written_key(scope, call.args[0]) if call.args else ...
                if user.name in _LOOKUPS and may_be_same(first, key):
                    yield call_id, rest
                elif view := _VIEWS.get(user.name):
                    yield call_id, (*view, *rest)
