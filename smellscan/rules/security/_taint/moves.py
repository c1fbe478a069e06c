"""One step backwards from a text: past templates and carriers, as far as a source or a check."""

from smellscan.dataflow.conditions.exits import is_in_force
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.sinks import Cleaning
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Moves
from smellscan.dataflow.writes.local import WRITTEN_OUT
from smellscan.dataflow.writes.parts import ITERATED, Path, first_attribute, unindexed
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    defined_scopes,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.rules.security._taint.calls import carried, is_sanitizer, mapped
from smellscan.rules.security._taint.checks import is_checked, proves
from smellscan.rules.security._taint.model import (
    SCRIPT,
    Origin,
    TextMove,
    wants_script,
)
from smellscan.rules.security._taint.objects import CheckedFlows, is_harmless
from smellscan.rules.security._taint.scripts import script_moves
from smellscan.rules.security._taint.sources import converts, is_restricted, source_kind
from smellscan.rules.security._taint.subjects import Subject, subject_of
from smellscan.rules.security._taint.templates import parts_of, piece_moves, sketch, template_of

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
    if _holds_no_text(program, scope, value_id, path):
        return ()
    return _TextFlows(program, cleaning).moves(scope, value_id, path)


def _holds_no_text(program: Program, scope: Scope, value_id: Id, path: Path) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Tested and (not path or path[0] == ITERATED):
        is_proved = proves(
            program, scope, value.test, value.holds, Subject(value.path, frozenset())
        )
        return is_proved and is_in_force(program, scope, value)
    if type(value) is v.Subscript and value.refined == NONE:
        return _is_declared_item(program, scope, value_id, path)
    return wants_script(path) and isinstance(value, WRITTEN_OUT)


class _TextFlows(CheckedFlows):
    def __init__(self, program: Program, cleaning: type[Cleaning]) -> None:
        super().__init__(program)
        self._cleaning = cleaning

    def operation(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        program, value = self.program, scope.values[value_id]
        if wants_script(path) and sketch(program, scope, value_id).strip(WILDCARD):
            if SCRIPT in path:
                return  # a string that no shell reads only names a program
            path = ()
        if type(value) is v.Binary and (value.op != "%" and (path or value.op != "+")):
            if value.op in ("|", "/"):
                yield from (
                    Move(scope, side, unindexed(path)) for side in (value.left, value.right)
                )
            else:
                yield from super().operation(scope, value_id, path)
        elif SCRIPT in path:
            return
        elif not first_attribute(path) and (parts := parts_of(program, scope, value_id)):
            yield Move(scope, template_of(scope, value_id))
            yield from piece_moves(program, scope, value_id, parts)

    def call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        program, template = self.program, template_of(scope, call_id)
        parts = None if SCRIPT in path else parts_of(program, scope, call_id)
        if parts is not None and not project_classes(program, scope, template):
            if not _is_composed(scope, template):
                yield Move(scope, template)
                yield from piece_moves(program, scope, call_id, parts)
        elif template != NONE and (quote := _doubled_quote(scope, call)):
            yield TextMove(scope, template, doubled=quote)
        else:
            yield from super().call(scope, call_id, call, path)

    def library_call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        """What is not known to carry text does not."""
        if wants_script(path) or converts(self.program, scope, call):
            return
        if scope.path(call.func) == "map" and len(call.args) > 1:
            yield from mapped(self.program, self._cleaning, scope, call_id, path)
        elif (parts := carried(self.program, scope, call_id, call, path)) is not None:
            yield from (Move(scope, *part) for part in parts)
        else:
            yield from super().library_call(scope, call_id, call, path)


def _doubled_quote(scope: Scope, call: v.Call) -> str:
    """The quote character that a call of `replace` escapes or removes; else empty."""
    if scope.last_name(call.func) != "replace" or len(call.args) < 2:
        return ""
    old, new = map(scope.literal, call.args[:2])
    is_doubled = old in ("'", '"', "`") and isinstance(new, str) and old in new and new != old
    return str(old) if is_doubled or (old == "'" and new == "" and len(call.args) == 2) else ""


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


def _is_composed(scope: Scope, template: Id) -> bool:
    """Whether a template is a driver's own object, which quotes what it is given."""
    made = scope.origin(template)
    return scope.get(made, v.Call) is not None and scope.last_name(made) == "SQL"
