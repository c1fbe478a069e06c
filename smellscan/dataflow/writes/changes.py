"""Follows an object forwards, through aliases, fields and callees, to all that may change it."""

from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice
from typing import ClassVar, NamedTuple

from msgspec import Struct

from smellscan.core.knowledge import Table
from smellscan.dataflow.slices import users
from smellscan.dataflow.writes.local import writes_through
from smellscan.dataflow.writes.parts import Place
from smellscan.dataflow.writes.plain import Action, Write, plain_writes
from smellscan.dataflow.writes.sharing import (
    field_reads,
    own_callees,
    project_classes,
    variable_reads,
)
from smellscan.facts import values as v
from smellscan.facts.model import Parameter
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, callers, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import Binding, source_twins
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.mutations import MUTATORS
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.descriptors import descriptor_of
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, is_known, without_none

_MAX_STEPS = 5_000
_MAX_LIBRARY_CALLS = 2
_COPYING_METHODS = ("copy", "keys", "union", "difference", "intersection")
_READING_METHODS = (
    "get",
    "items",
    "values",
    "index",
    "count",
    "issubset",
    "issuperset",
    "isdisjoint",
    "__contains__",
    "__getitem__",
)
_SAME_OBJECT = (v.Local, v.Bound, v.Tested, v.OneOf, v.Logical, v.Await)


class Containers(Table, frozen=True):
    """See `rules/knowledge/containers.toml`."""

    table_name: ClassVar[str] = "containers"

    readers: frozenset[str]
    copiers: frozenset[str]
    read_only_types: frozenset[str]
    memoizers: frozenset[str]


class Exit(Enum):
    """How an object gets out of sight."""

    RETURNED = auto()  # by a function that made it or was given it; each caller has its own
    PASSED = auto()  # to code that cannot be read
    HELD = auto()  # in another container, or in an object of an unknown class


class Escape(Struct, frozen=True):
    """A place after which anything may happen to an object."""

    scope: Scope
    at: Id
    exit: Exit


class Changes(Struct, frozen=True):
    """What may happen to an object. A write to one of its parts has that part in `into`."""

    writes: tuple[Write, ...] = ()
    escapes: tuple[Escape, ...] = ()
    is_complete: bool = False  # the search did not run out of steps
    aliases: tuple[Place, ...] = ()  # each value that may be the object

    @property
    def is_lost(self) -> bool:
        """Whether code that was not seen may change it, other than a caller that is returned it."""
        return not self.is_complete or any(way.exit is not Exit.RETURNED for way in self.escapes)


@query(on_cycle=Changes())
def changes(program: Program, places: tuple[Place, ...], with_copies: bool = False) -> Changes:
    """What may happen, at any time, to what some expressions, assignments or parameters hold.

    This resolves every call that is given the object, so ask it only about a would-be finding.
    """
    return _Search(program, with_copies).run(places)


def variable_changes(program: Program, holder: Scope, name: str, with_copies: bool) -> Changes:
    """`changes`, for all that a scope binds to a name."""
    bindings = holder.body.bindings.get(name, ())
    return changes(program, tuple((holder, binding) for binding in bindings), with_copies)


class _Alias(NamedTuple):
    scope: Scope
    id: Id
    is_shared: bool = False  # it was read from a field or from another scope's variable
    library_calls: int = 0


class _Search:
    def __init__(self, program: Program, with_copies: bool) -> None:
        self._program = program
        self._with_copies = with_copies
        self._table = program.knowledge.load(Containers)
        self._aliases: list[_Alias] = []
        self._seen: set[tuple[Scope, Id, bool]] = set()
        self._calls_into: dict[Scope, list[_Alias]] = {}
        self._returning: set[Scope] = set()
        self._escapes: dict[Escape, None] = {}

    def run(self, places: Iterable[Place]) -> Changes:
        for place in places:
            self._add(_Alias(*place))
        writes: dict[Write, None] = {}
        for alias in islice(self._aliases, _MAX_STEPS):
            writes |= dict.fromkeys(writes_through(self._program, alias.scope).get(alias.id, ()))
            self._visit(alias)
        is_complete = len(self._aliases) <= _MAX_STEPS
        if not is_complete:
            self._program.tracker.mask |= OUT_OF_STEPS
        aliases = tuple((alias.scope, alias.id) for alias in self._aliases)
        return Changes(tuple(writes), tuple(self._escapes), is_complete, aliases)

    def _add(self, alias: _Alias) -> None:
        if alias[:3] not in self._seen:
            self._seen.add(alias[:3])
            self._aliases.append(alias)

    def _share(self, alias: _Alias, reads: Iterable[Place]) -> None:
        for scope, read_id in reads:
            self._add(_Alias(scope, read_id, True, alias.library_calls))

    def _copy(self, alias: _Alias, copy: Id) -> None:
        if self._with_copies:
            self._add(alias._replace(id=copy))

    def _escape(self, alias: _Alias, at: Id, way: Exit) -> None:
        self._escapes[Escape(alias.scope, at, way)] = None

    def _visit(self, alias: _Alias) -> None:
        scope, value = alias.scope, alias.scope.values[alias.id]
        if isinstance(value, (v.Bound, v.Param)):
            if alias.id in scope.body.bindings.get(value.name, ()):
                self._share(alias, variable_reads(self._program, Binding(scope, alias.id)))
            elif value.name in scope.body.outer_writes:
                self._escape(alias, alias.id, Exit.HELD)
        for store in scope.body.stores:
            if store.value == alias.id:
                self._stored(alias, store.target)
        if alias.id in scope.body.returns:
            self._returned(alias)
        if any(
            alias.id == parameter.default
            for header in scope.body.definitions
            for parameter in header.parameters
        ):
            self._escape(alias, alias.id, Exit.HELD)
        for user in users(self._program, scope).get(alias.id, ()):
            self._used(alias, user)

    def _stored(self, alias: _Alias, target_id: Id) -> None:
        scope, target = alias.scope, alias.scope.get(target_id, v.Attr)
        owners = project_classes(self._program, scope, target.base) if target else []
        if target and owners:
            self._share(alias, field_reads(self._program, owners, target.name))
        else:
            self._escape(alias, target_id, Exit.HELD)

    def _returned(self, alias: _Alias) -> None:
        function = alias.scope
        self._returning.add(function)
        for call in self._calls_into.get(function, ()):
            self._add(call)
        if not alias.is_shared:
            self._escape(alias, alias.id, Exit.RETURNED)
        elif function.owner and descriptor_of(self._program, function).is_getter:
            self._share(alias, field_reads(self._program, [function.owner], function.name))
        elif function.module.in_project and (sites := callers(self._program, function)):
            self._share(alias, ((site.scope, site.id) for site in sites))
        else:
            self._escape(alias, alias.id, Exit.HELD)

    def _used(self, alias: _Alias, user_id: Id) -> None:
        user = alias.scope.values[user_id]
        if _is_same_object(user, alias.id):
            self._add(alias._replace(id=user_id))
        elif type(user) is v.Attr:
            self._member(alias, user_id, user.name)
        elif type(user) is v.Call and alias.id != user.func:
            self._passed(alias, user_id)
        elif type(user) is v.Keyword:
            for call_id in users(self._program, alias.scope).get(user_id, ()):
                self._named(alias, call_id, user.name)
        elif _is_copy(user, alias.id):
            self._copy(alias, user_id)
        elif _is_holder(user, alias.id):
            self._escape(alias, user_id, Exit.HELD)

    def _named(self, alias: _Alias, call_id: Id, keyword: str) -> None:
        """`dict(**it)` copies it, but `dict(key=it)` holds it."""
        if not (keyword or self._with_copies):
            return
        is_copier = self._is_listed(alias.scope, call_id, self._table.copiers)
        if keyword and is_copier:
            self._escape(alias, call_id, Exit.HELD)
        elif keyword:
            self._passed(alias, call_id)
        elif is_copier:
            self._copy(alias, call_id)

    def _member(self, alias: _Alias, member: Id, name: str) -> None:
        scope = alias.scope
        following = scope.each(users(self._program, scope).get(member, ()), v.Call)
        call_id = next((call_id for call_id, call in following if call.func == member), NONE)
        if call_id == NONE:
            if name in MUTATORS or name == "__dict__":
                self._escape(alias, member, Exit.HELD)
        elif sites := own_callees(self._program, scope, call_id):
            for site in sites:
                self._enter(alias, site, 0 if site.implicit else None)
        elif name in _COPYING_METHODS:
            self._copy(alias, call_id)
        elif name not in MUTATORS and name not in _READING_METHODS:
            self._escape(alias, call_id, Exit.PASSED)

    def _passed(self, alias: _Alias, call_id: Id) -> None:
        program, scope = self._program, alias.scope
        is_view = scope.get(alias.id, v.Call) is not None and scope.last_name(alias.id) == "keys"
        if self._is_listed(scope, call_id, self._table.copiers):
            self._copy(alias, call_id)
        elif not is_view and not self._is_listed(scope, call_id, self._table.readers):
            sites, call = callees(program, scope, call_id), scope.get(call_id, v.Call)
            if all(site.callee.module.is_stub for site in sites) and self._is_spread(alias):
                return
            if not (sites and call and is_known(type_of(program, scope, call.func))):
                self._escape(alias, call_id, Exit.PASSED)
            for site in sites:
                numbers = (number for number, given in site.match().passed if given == alias.id)
                self._enter(alias, site, next(numbers, None))

    def _is_spread(self, alias: _Alias) -> bool:
        """Whether it is the argument of `update` or the like, which only takes its content."""
        writes = plain_writes(alias.scope)
        return any(write.value == alias.id and write.action is Action.SPREADS for write in writes)

    def _is_listed(self, scope: Scope, call_id: Id, names: frozenset[str]) -> bool:
        return not names.isdisjoint(dotted_names(self._program, scope, call_id))

    def _enter(self, alias: _Alias, site: CallSite, number: int | None) -> None:
        parameter = None if number is None else site.callee.header.parameters[number]
        if parameter and self._is_declared_read_only(site.callee, parameter):
            return
        callee = (*source_twins(self._program, site.callee), site.callee)[0]
        depth = alias.library_calls + (not callee.module.in_project)
        is_plain = parameter is not None and parameter.kind not in VARIADIC
        is_readable = depth <= _MAX_LIBRARY_CALLS and not callee.module.is_stub
        if not (parameter and is_plain and is_readable and parameter.name in callee.body.bindings):
            self._escape(alias, site.id, Exit.PASSED)
            return
        if callee.is_placeholder and callee.owner:  # a subclass that is not here may do more
            self._escape(alias, site.id, Exit.PASSED)
        result = alias._replace(id=site.id)
        self._calls_into.setdefault(callee, []).append(result)
        if callee in self._returning:
            self._add(result)
        self._add(_Alias(callee, callee.body.bindings[parameter.name][0], False, depth))

    def _is_declared_read_only(self, function: Scope, parameter: Parameter) -> bool:
        if not function.module.is_stub or parameter.annotation == NONE:
            return False
        if parameter.name == "locals":  # `exec` and its kin fill what they declare a Mapping
            return False
        declared = without_none(
            annotation_type(self._program, function.outer, parameter.annotation)
        )
        return bool(declared) and all(
            type(atom) is Instance and atom.cls.full_name in self._table.read_only_types
            for atom in declared
        )


def _is_same_object(user: v.Value, operand: Id) -> bool:
    if isinstance(user, (v.Attr, v.Subscript)):
        return user.refined == operand
    if type(user) is v.Choice:
        return operand in (user.when_true, user.when_false)
    if type(user) is v.Binary:
        return user.in_place and user.left == operand
    return isinstance(user, _SAME_OBJECT)


def _is_copy(user: v.Value, operand: Id) -> bool:
    if type(user) is v.DictDisplay:
        return (NONE, operand) in zip(user.keys, user.items, strict=True)
    return type(user) is v.Binary and user.op in ("|", "&", "-", "^", "+")


def _is_holder(user: v.Value, operand: Id) -> bool:
    if type(user) is v.Comprehension:
        return user.item == operand
    return isinstance(user, (v.Display, v.DictDisplay, v.Yield, v.Entered, v.Matches))
