"""One step backwards from any value but a parameter."""

from collections.abc import Iterable, Iterator

from smellscan.dataflow.conditions import can_run, never_returns
from smellscan.dataflow.evaluate import constant, decided
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.trace.calls import result_moves, runs_one_of_many
from smellscan.dataflow.trace.containers import contents, repacked, taken_out
from smellscan.dataflow.trace.fields import (
    field_moves,
    for_instance,
    getters,
    parameter_writes,
    record_moves,
)
from smellscan.dataflow.trace.model import Event, Move, Step, written
from smellscan.dataflow.writes.lists import list_items
from smellscan.dataflow.writes.local import (
    always_precedes,
    replaces,
    writes_before,
    writes_in,
)
from smellscan.dataflow.writes.parts import (
    ITERATED,
    Path,
    attribute,
    first_attribute,
    item,
    unindexed,
)
from smellscan.dataflow.writes.plain import Write
from smellscan.dataflow.writes.sharing import may_be_own, own_callees, project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding, Symbols, imported_symbols, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue
from smellscan.program.types.stores import project_stores

Moves = Iterator[Move]


class Flows:
    """Where values may come from. An analysis overrides the public methods to add what it knows."""

    # Whether the whole of a container stands for all that it holds, as it does once it is printed.
    is_deep = False

    def __init__(self, program: Program) -> None:
        self.program = program

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        """Where a part of a value may come from. Empty where that cannot be seen."""
        return tuple([move for move in self._moves(scope, value_id, path) if move.id != NONE])

    def targets(self, scope: Scope, call_id: Id) -> list[CallSite]:
        """The functions whose results a call is followed into."""
        return own_callees(self.program, scope, call_id)

    def lasts(self, write: Write) -> bool:
        """Whether what a function stores in its argument is still there when it returns."""
        return True

    def reaches(self, binding: Binding, place: Id) -> bool:
        """Whether an assignment gets to a nested definition, or (NONE) to the end of its scope."""
        return True

    def is_followed(self, scope: Scope, read_id: Id, path: Path) -> bool:
        """Whether to go on from the read of a field to its object."""
        return True

    def operation(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        """An operator or an f-string. Those that join containers keep their content."""
        value = scope.get(value_id, v.Binary)
        if value and value.op in ("+", "|", "-") and path:
            sides = (value.left,) if value.op == "-" else (value.left, value.right)
            yield from (Move(scope, side, unindexed(path)) for side in sides)

    def call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        """Into a function's results or a new object's fields, or else past a library's call."""
        program, sites = self.program, self.targets(scope, call_id)
        may_make = first_attribute(path) and may_be_own(program, scope, call)
        made = [
            atom.cls
            for atom in (plain_type_of(program, scope, call.func) if may_make else ())
            if type(atom) is ClassValue and atom.cls.module.in_project
        ]
        for cls in made:
            made_by = sites[0] if sites else None
            for move in field_moves(program, cls, path, self.lasts, made_by, exact=True):
                yield from for_instance(program, move, (scope, call_id))
            if not sites:
                yield from record_moves(program, scope, call_id, cls, path)
        for site in () if sites and runs_one_of_many(program, scope, call) else sites:
            if site.callee.name != "__init__":
                yield from result_moves(program, site, path)
        if not sites and not made:
            yield from self.library_call(scope, call_id, call, path)

    def library_call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        """A call whose body is not followed."""
        yield from (Move(scope, *part) for part in taken_out(self.program, scope, call, path))
        if path or self.is_deep:
            yield from (Move(scope, *part) for part in repacked(self.program, scope, call, path))

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        """A read of an attribute, an item, or another scope's variable."""
        program, value = self.program, scope.values[value_id]
        assert isinstance(value, (v.Outer, v.Attr, v.Subscript))
        if value.refined != NONE:
            yield Move(scope, value.refined, path)
            # A test leads back to an earlier read. After a store, later writes are still to come.
            if type(value) is not v.Outer:
                yield from self._written_since(scope, value, path)
        elif type(value) is v.Subscript:
            if not scope.get(value.index, v.Slice):
                yield Move(scope, value.base, (item(constant(program, scope, value.index)), *path))
            elif path or self.is_deep:
                yield Move(scope, value.base, unindexed(path))
        elif type(value) is v.Outer:
            yield from self._bindings(reference_symbols(program, scope, value_id), path, scope)
            yield from _stored_on_global(program, scope, value_id, path)
        elif symbols := global_symbols(program, scope, value_id):
            yield from self._bindings(symbols, path)
            yield from _stored_on_global(program, scope, value.base, (attribute(value.name), *path))
        else:
            classes = project_classes(program, scope, value.base)
            properties = [getter for cls in classes for getter in getters(program, cls, value.name)]
            for getter in properties:
                yield from result_moves(program, CallSite(scope, value_id, getter, 1), path)
            if not properties and self.is_followed(scope, value_id, path):
                yield Move(scope, value.base, (attribute(value.name), *path))

    def _moves(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        program, value = self.program, scope.values[value_id]
        if type(value) is v.Local:
            yield from self._local(scope, value_id, value, path)
        elif type(value) is v.Bound:
            if can_run(program, scope, value_id):
                step = Step(Event.ASSIGNED, scope, value_id, value.name)
                yield Move(scope, value.value, path, step)
        elif type(value) is v.Call:
            yield from self.call(scope, value_id, value, path)
        elif type(value) is v.Tested:
            yield Move(scope, value.value, path)
        elif type(value) is v.Outer or type(value) is v.Attr or type(value) is v.Subscript:
            yield from self.reference(scope, value_id, path)
        elif type(value) is v.Imported:
            yield from self._bindings(imported_symbols(program, scope.module, value), path)
        elif type(value) is v.FString or type(value) is v.Binary:
            yield from self.operation(scope, value_id, path)
        elif (
            type(value) is v.DictDisplay
            or type(value) is v.Display
            or type(value) is v.Comprehension
        ):
            parts = contents(program, scope, value, path) if path or self.is_deep else ()
            yield from (Move(scope, *part) for part in parts)
        elif type(value) is v.Element:
            yield Move(scope, value.iterable, (ITERATED, *path))
        elif type(value) is v.Unpacked:
            if path or self.is_deep or not value.rest:
                part = unindexed(path) if value.rest else (item(value.index), *path)
                yield Move(scope, value.value, part)
        else:
            yield from (Move(scope, option, path) for option in self._options(scope, value_id))

    def _options(self, scope: Scope, value_id: Id) -> list[Id]:
        value = scope.values[value_id]
        if type(value) is v.Choice:
            outcome = decided(self.program, scope, value.test)
            arms = (
                (value.when_true, value.true_exit, False),
                (value.when_false, value.false_exit, True),
            )
            return [
                arm
                for arm, last_call, ruled_out_by in arms
                if outcome is not ruled_out_by
                and (last_call == NONE or not never_returns(self.program, scope, last_call))
            ]
        if type(value) is v.Logical:
            return value.operands if value.op == "or" else value.operands[-1:]
        if type(value) is v.OneOf:
            return value.options
        if isinstance(value, (v.Await, v.Starred)):
            return [value.value]
        if self.is_deep and type(value) is v.Opaque and value.kind == "pattern":
            statements = scope.body.statements
            clause = statements[scope.statement_of(value_id)]
            return statements[clause.parent].operands[:1] if clause.kind == "case" else []
        return [value.manager] if self.is_deep and type(value) is v.Entered else []

    def _written(self, write: Write, path: Path) -> Iterable[Move]:
        return written(self.program, write, path) if path or self.is_deep else ()

    def _local(self, scope: Scope, read_id: Id, read: v.Local, path: Path) -> Moves:
        if not path and not self.is_deep:
            yield Move(scope, read.value)
            return
        program = self.program
        index = path[0][1] if path and path[0][0] == "item" else None
        items = list_items(program, scope, read_id) if type(index) is int and self.is_deep else None
        writes = writes_before(program, scope, read_id)
        if type(index) is int and items and items.exact and not any(write.into for write in writes):
            if -len(items.ids) <= index < len(items.ids):
                yield Move(scope, items.ids[index], path[1:])
            return
        path = unindexed(path) if any(write.method for write in writes) else path
        for write in reversed(writes):
            yield from written(program, write, path)
            if replaces(program, write, path) and always_precedes(scope, write.at, read_id):
                return
        yield Move(scope, read.value, path)
        if isinstance(scope.values[scope.origin(read_id)], (v.Display, v.DictDisplay)):
            yield from self._written_elsewhere(scope, read_id, path)

    def _written_elsewhere(self, scope: Scope, read_id: Id, path: Path) -> Moves:
        """What closures, and the functions that a container was handed to, put into it."""
        program, name, made = self.program, scope.path(read_id), scope.origin(read_id)
        for child in scope.children:
            if child.kind == "function" and name not in child.body.bindings:
                for write in writes_in(program, child).get(name, ()):
                    yield from written(program, write, path)
        for call_id, call in scope.calls():
            if call_id >= read_id:
                break
            if made < call_id and made in map(scope.origin, call.args):
                for site in self.targets(scope, call_id):
                    for number, argument in site.match().passed:
                        if scope.origin(argument) == made:
                            yield from parameter_writes(
                                program, site.callee, number, path, self.lasts, site
                            )

    def _written_since(self, scope: Scope, read: v.Attr | v.Subscript, path: Path) -> Moves:
        if type(read) is v.Attr:
            selector = attribute(read.name)
        else:
            selector = item(constant(self.program, scope, read.index))
        for write in writes_before(self.program, scope, read.base) if path or self.is_deep else ():
            if write.into:
                yield from written(self.program, write, (selector, *path))

    def _bindings(self, symbols: Symbols, path: Path, reader: Scope | None = None) -> Moves:
        """The assignments to a global or to a closure's variable, and what is put into it later."""
        own = [
            symbol
            for symbol in symbols
            if type(symbol) is Binding and symbol.scope.module.in_project
        ]
        variables = [binding for binding in own if not binding.defined]
        for binding in variables:
            holder = binding.scope
            place = _definition_in(holder, reader) if holder.kind == "function" else NONE
            end = len(holder.values) - 1 if place == NONE else place
            is_replaced = any(
                other.scope is holder
                and binding.id < other.id
                and always_precedes(holder, other.id, end)
                for other in own
            )
            if not is_replaced and self.reaches(binding, place):
                yield Move(holder, binding.id, path)
        for holder, name in dict.fromkeys((binding.scope, binding.name) for binding in variables):
            readers = (
                holder.module.scopes_with("use:" + name) if holder.kind == "module" else [reader]
            )
            for user in dict.fromkeys([holder, *filter(None, readers)]):
                for write in writes_in(self.program, user).get(name, ()):
                    yield from self._written(write, path)


def _stored_on_global(program: Program, scope: Scope, reference: Id, path: Path) -> Moves:
    """What any function assigns to an attribute of an object that all of them share."""
    if first_attribute(path) and not scope.method_of_self(reference):
        name = scope.path(reference)
        for store in project_stores(program, first_attribute(path)):
            holder = store.scope
            is_shared = holder.get(store.base, v.Outer) and holder.path(store.base) == name
            if is_shared and not holder.module.is_test:
                step = Step(Event.STORED, holder, store.target, holder.path(store.target))
                yield Move(holder, store.value, path[1:], step)


def _definition_in(holder: Scope, reader: Scope | None) -> Id:
    while reader and reader.parent is not holder:
        reader = reader.parent
    return reader.header.value if reader else NONE
