"""One step backwards from any value, within its function."""

from collections.abc import Iterator

from smellscan.dataflow.constants import can_run, constant, decided, global_symbols
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    defined_scopes,
    imported_symbols,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.stores import project_stores
from smellscan.rules.security._taint.calls import (
    call_moves,
    is_sanitizer,
    own_targets,
    result_moves,
)
from smellscan.rules.security._taint.checks import (
    Subject,
    ends_here,
    is_checked,
    proves,
    subject_of,
)
from smellscan.rules.security._taint.model import (
    ANY_ITEM,
    ITERATED,
    SCRIPT,
    SCRIPT_OR_TEXT,
    UNKNOWN_TEXT,
    Event,
    Move,
    Origin,
    Path,
    Step,
    attribute,
    first_attribute,
    item,
    unindexed,
    wants_script,
)
from smellscan.rules.security._taint.objects import (
    getters,
    is_harmless,
    is_limited_field,
    parameter_writes,
    project_classes,
)
from smellscan.rules.security._taint.scripts import script_moves
from smellscan.rules.security._taint.sources import is_restricted, source_kind
from smellscan.rules.security._taint.tables import Cleaning
from smellscan.rules.security._taint.templates import parts_of, piece_moves, sketch, template_of
from smellscan.rules.security._taint.writes import (
    always_precedes,
    entry_parts,
    list_items,
    replaces,
    writes_before,
    writes_in,
    written,
)

_READS = (v.Local, v.Outer, v.Attr, v.Subscript)


@query(on_cycle=())
def moves(
    program: Program, cleaning: type[Cleaning], scope: Scope, value_id: Id, path: Path
) -> tuple[Move, ...] | Origin:
    """Where a part of a value may come from, or the source that it is."""
    value = scope.values[value_id]
    if isinstance(value, _READS) and not wants_script(path):
        is_whole = not path or path[0] == ITERATED or isinstance(path[0][1], int)
        if is_whole and is_checked(program, scope, subject_of(scope, value_id), value_id):
            return ()
    if type(value) is v.Call and is_sanitizer(program, cleaning, scope, value_id):
        return ()
    is_named = isinstance(value, (v.Local, v.Outer, v.Attr, v.Call))
    if is_named and (kind := source_kind(program, scope, value_id, path)):
        restricted = is_restricted(program, scope, value_id, kind, path)
        return () if restricted else Origin(kind, scope, value_id, first_attribute(path))
    if wants_script(path) and (scripts := script_moves(program, scope, value_id)) is not None:
        return scripts
    if type(value) is v.Call:
        return tuple(_call(program, cleaning, scope, value_id, path))
    return tuple(move for move in _moves(program, scope, value_id, path) if move.id != NONE)


def _moves(program: Program, scope: Scope, value_id: Id, path: Path) -> Iterator[Move]:
    value = scope.values[value_id]
    if type(value) is v.Local:
        yield from _local(program, scope, value_id, path)
    elif type(value) is v.Bound:
        if can_run(program, scope, value_id):
            yield Move(scope, value.value, path, Step(Event.ASSIGNED, scope, value_id, value.name))
    elif isinstance(value, (v.Outer, v.Attr, v.Subscript)):
        yield from _reference(program, scope, value_id, path)
    elif type(value) is v.Imported:
        yield from _bindings(program, imported_symbols(program, scope.module, value), path)
    elif isinstance(value, (v.FString, v.Binary)):
        yield from _operation(program, scope, value_id, path)
    elif isinstance(value, (v.Display, v.DictDisplay, v.Comprehension)):
        yield from (Move(scope, *part) for part in _contents(program, scope, value, path))
    elif type(value) is v.Element:
        yield Move(scope, value.iterable, (ITERATED, *path))
    elif type(value) is v.Unpacked:
        yield Move(
            scope, value.value, unindexed(path) if value.rest else (item(value.index), *path)
        )
    else:
        yield from (Move(scope, one, path) for one in _alternatives(program, scope, value_id, path))


def _alternatives(program: Program, scope: Scope, value_id: Id, path: Path) -> list[Id]:
    value = scope.values[value_id]
    if type(value) is v.Tested:
        subject = Subject(value.path, frozenset())
        is_whole = not path or path[0] == ITERATED
        is_proven = is_whole and proves(program, scope, value.test, value.holds, subject)
        return [] if is_proven else [value.value]
    if type(value) is v.Choice:
        outcome = decided(program, scope, value.test)
        arms = (value.when_true, value.true_exit, False), (value.when_false, value.false_exit, True)
        return [
            arm
            for arm, last_call, ruled_out_by in arms
            if outcome is not ruled_out_by and not ends_here(program, scope, last_call)
        ]
    if type(value) is v.Logical:
        return value.operands if value.op == "or" else value.operands[-1:]
    if type(value) is v.OneOf:
        return value.options
    if type(value) is v.Opaque and value.kind == "pattern":
        statements = scope.body.statements
        clause = statements[scope.statement_of(value_id)]
        return statements[clause.parent].operands[:1] if clause.kind == "case" else []
    if isinstance(value, (v.Await, v.Starred)):
        return [value.value]
    return [value.manager] if type(value) is v.Entered else []


def _local(program: Program, scope: Scope, read_id: Id, path: Path) -> Iterator[Move]:
    read = scope.values[read_id]
    assert type(read) is v.Local
    index = path[0][1] if path and path[0][0] == "item" else None
    items = list_items(program, scope, read_id) if type(index) is int else None
    writes = writes_before(program, scope, read_id)
    if type(index) is int and items and items.exact and not any(one.into for one in writes):
        if -len(items.ids) <= index < len(items.ids):
            yield Move(scope, items.ids[index], path[1:])
        return
    path = unindexed(path) if any(write.method for write in writes) else path
    for write in reversed(writes):
        yield from written(program, scope, write, path)
        if replaces(program, scope, write, path) and always_precedes(scope, write.at, read_id):
            return
    yield Move(scope, read.value, path)
    if isinstance(scope.values[scope.origin(read_id)], (v.Display, v.DictDisplay)):
        yield from _written_elsewhere(program, scope, read_id, path)


def _written_elsewhere(program: Program, scope: Scope, read_id: Id, path: Path) -> Iterator[Move]:
    """What closures, and the functions that a container was handed to, put into it."""
    name, made = scope.path(read_id), scope.origin(read_id)
    for child in scope.children:
        if child.kind == "function" and name not in child.body.bindings:
            for write in writes_in(program, child).get(name, ()):
                yield from written(program, child, write, path)
    for call_id, call in scope.calls():
        if made < call_id < read_id and any(scope.origin(one) == made for one in call.args):
            for site in own_targets(program, scope, call_id):
                for number, argument in site.match().passed:
                    if scope.origin(argument) == made:
                        yield from parameter_writes(program, site.callee, number, path, site)


def _reference(program: Program, scope: Scope, value_id: Id, path: Path) -> Iterator[Move]:
    value = scope.values[value_id]
    assert isinstance(value, (v.Outer, v.Attr, v.Subscript))
    if value.refined != NONE:
        yield Move(scope, value.refined, path)
        # A test leads back to an earlier read. After a store, later writes are still to be found.
        if type(value) is not v.Outer:
            yield from _written_since(program, scope, value, path)
    elif type(value) is v.Subscript:
        if scope.get(value.index, v.Slice):
            yield Move(scope, value.base, unindexed(path))
        elif not _is_declared_item(program, scope, value_id, path):
            yield Move(scope, value.base, (item(constant(program, scope, value.index)), *path))
    elif type(value) is v.Outer:
        yield from _bindings(program, reference_symbols(program, scope, value_id), path, scope)
        yield from _stored_on_global(program, value.name, path)
    elif symbols := global_symbols(program, scope, value_id):
        yield from _bindings(program, symbols, path)
        yield from _stored_on_global(
            program, scope.path(value.base), (attribute(value.name), *path)
        )
    else:
        yield from _attribute(program, scope, value_id, path)


def _is_declared_item(program: Program, scope: Scope, value_id: Id, path: Path) -> bool:
    """Whether a key of a TypedDict parameter is declared as a number or the like."""
    value = scope.get(value_id, v.Subscript)
    parameter = scope.get(scope.origin(value.base), v.Param) if value else None
    if value is None or parameter is None:
        return False
    key = scope.literal(value.index)
    annotation = scope.header.parameters[parameter.index].annotation
    declared = global_symbols(program, scope.outer, annotation) if annotation != NONE else ()
    return any(
        is_harmless(program, annotation_type(program, cls, bound.annotation), path)
        for cls in defined_scopes(declared)
        if cls.module.in_project and isinstance(key, str)
        for _, bound in cls.each(cls.body.bindings.get(key, ()), v.Bound)
        if bound.annotation != NONE
    )


def _written_since(
    program: Program, scope: Scope, read: v.Attr | v.Subscript, path: Path
) -> Iterator[Move]:
    is_member = type(read) is v.Attr
    key = read.name if type(read) is v.Attr else constant(program, scope, read.index)
    whole = (attribute(key) if is_member else item(key), *path)
    for write in writes_before(program, scope, read.base):
        if write.into:
            yield from written(program, scope, write, whole)


def _attribute(program: Program, scope: Scope, value_id: Id, path: Path) -> Iterator[Move]:
    value = scope.values[value_id]
    assert type(value) is v.Attr
    classes = project_classes(program, scope, value.base)
    properties = [one for cls in classes for one in getters(program, cls, value.name)]
    for getter in properties:
        yield from result_moves(program, CallSite(scope, value_id, getter, 1), path)
    if properties or any(is_limited_field(program, cls, value.name) for cls in classes):
        return
    is_own = scope.method_of_self(value.base) is not None
    type_ = plain_type_of(program, scope, value_id)
    is_inferred_literal = is_own and any(getattr(atom, "literal", None) for atom in type_)
    if is_inferred_literal or not is_harmless(program, type_, path):
        yield Move(scope, value.base, (attribute(value.name), *path))


def _stored_on_global(program: Program, name: str, path: Path) -> Iterator[Move]:
    """What any function assigns to an attribute of a shared object, such as Flask's `g`."""
    if first_attribute(path) and name not in ("self", "cls"):
        for store in project_stores(program, first_attribute(path)):
            holder = store.scope
            is_shared = holder.get(store.base, v.Outer) and holder.path(store.base) == name
            if is_shared and not holder.module.is_test:
                step = Step(Event.STORED, holder, store.target, holder.path(store.target))
                yield Move(holder, store.value, path[1:], step)


def _bindings(
    program: Program, symbols: Symbols, path: Path, reader: Scope | None = None
) -> Iterator[Move]:
    """The assignments to a global or to a closure's variable, and what is put into it later."""
    own = [one for one in symbols if type(one) is Binding and one.scope.module.in_project]
    for binding in own:
        holder = binding.scope
        place = _definition_in(holder, reader) if holder.kind == "function" else NONE
        is_replaced = any(
            other.scope is holder
            and binding.id < other.id
            and always_precedes(
                holder, other.id, len(holder.values) - 1 if place == NONE else place
            )
            for other in own
        )
        if binding.defined or is_replaced:
            continue
        if not is_checked(program, holder, subject_of(holder, binding.id), place):
            yield Move(holder, binding.id, path)
    for holder, name in dict.fromkeys((one.scope, one.name) for one in own if not one.defined):
        users = holder.module.scopes_with("use:" + name) if holder.kind == "module" else [reader]
        for user in dict.fromkeys([holder, *filter(None, users)]):
            for write in writes_in(program, user).get(name, ()):
                yield from written(program, user, write, path)


def _definition_in(holder: Scope, reader: Scope | None) -> Id:
    while reader and reader.parent is not holder:
        reader = reader.parent
    return reader.header.value if reader else NONE


def _operation(program: Program, scope: Scope, value_id: Id, path: Path) -> Iterator[Move]:
    value = scope.values[value_id]
    if SCRIPT_OR_TEXT in path and sketch(program, scope, value_id).strip(UNKNOWN_TEXT):
        path = ()
    if type(value) is v.Binary and (value.op != "%" and (path or value.op != "+")):
        if value.op in ("+", "|", "/"):
            yield from (Move(scope, one, unindexed(path)) for one in (value.left, value.right))
        elif value.op == "-" and path:
            yield Move(scope, value.left, path)
    elif SCRIPT in path:
        return
    elif not first_attribute(path) and (parts := parts_of(program, scope, value_id)):
        yield Move(scope, template_of(scope, value_id))
        yield from piece_moves(program, scope, value_id, parts)


def _call(
    program: Program, cleaning: type[Cleaning], scope: Scope, call_id: Id, path: Path
) -> Iterator[Move]:
    call, template = scope.values[call_id], template_of(scope, call_id)
    assert type(call) is v.Call
    parts = None if SCRIPT in path else parts_of(program, scope, call_id)
    if parts is not None and not project_classes(program, scope, template):
        if not _is_composed(scope, template):
            yield Move(scope, template)
            yield from piece_moves(program, scope, call_id, parts)
        return
    texts = [scope.literal(one) for one in call.args]
    if scope.last_name(call_id) == "replace" and template != NONE and len(texts) > 1:
        old, new = texts[:2]
        is_doubled = old in ("'", '"', "`") and isinstance(new, str) and old in new and new != old
        if is_doubled or (old == "'" and new == "" and len(texts) == 2):
            yield Move(scope, template, doubled=str(old))
            return
    yield from call_moves(program, cleaning, scope, call_id, path)


def _is_composed(scope: Scope, template: Id) -> bool:
    """Whether a template is a driver's own object, which quotes what it is given."""
    made = scope.origin(template)
    return scope.get(made, v.Call) is not None and scope.last_name(made) == "SQL"


def _contents(
    program: Program, scope: Scope, value: v.Display | v.DictDisplay | v.Comprehension, path: Path
) -> Iterator[tuple[Id, Path]]:
    if first_attribute(path) or wants_script(path):
        return
    if type(value) is v.DictDisplay:
        for key, held in zip(value.keys, value.items, strict=True):
            if key == NONE:
                yield held, path
            else:
                yield from entry_parts(constant(program, scope, key), key, held, path)
    elif type(value) is v.Comprehension:
        if value.kind == "dict":
            yield from entry_parts(..., value.key, value.item, path)
        else:
            yield value.item, path[1:]
    else:
        index = path[0][1] if path and path[0] != ANY_ITEM else None
        is_spread = any(scope.each(value.items, v.Starred))
        for position, held in enumerate(value.items):
            if scope.get(held, v.Starred):
                yield held, (ITERATED, *path[1:])
            elif is_spread or index in (None, position, position - len(value.items)):
                yield held, path[1:]
