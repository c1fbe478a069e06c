"""What types, validators and checks rule out of a value's text."""

from itertools import dropwhile

from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.writes.parts import ITERATED, Path, first_attribute
from smellscan.dataflow.writes.plain import Write
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance, NoneValue, Type
from smellscan.rules.security._taint.calls import own_targets
from smellscan.rules.security._taint.checks import is_checked
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.sources import converts, declarations
from smellscan.rules.security._taint.subjects import Subject, subject_of
from smellscan.rules.security._taint.tables import Flow

_MAPPINGS = frozenset({"builtins.dict", "typing.Mapping"})
_VALIDATORS = ("field_validator", "validator", "validates")
# The attributes of a path and of an upload, the only objects among arguments and a request's items.
_FILE_PARTS = frozenset(
    {"name", "stem", "suffix", "suffixes", "parent", "parts"}
    | {"filename", "content_type", "mimetype", "headers", "file", "stream"}
)


def may_hold(origin: Origin, path: Path) -> bool:
    """Whether a source can have a part. Text and JSON lack the fields of the project's objects."""
    if origin.kind not in ("request", "tool", "command-line"):
        return True
    if origin.parameter:
        is_declared = origin.scope.header.parameters[origin.id].annotation != NONE
        inside = () if is_declared else path
    else:
        inside = tuple(dropwhile(lambda selector: selector[0] == "attribute", path))
    return next((name in _FILE_PARTS for kind, name in inside if kind == "attribute"), True)


def is_harmless(program: Program, type_: Type, path: Path) -> bool:
    """Whether a part of a value of this type can only be a number, a date, an enum or the like."""
    atoms = [atom for atom in type_ if type(atom) is not NoneValue]
    return bool(atoms) and all(
        type(atom) is Instance and _is_harmless(program, atom, path) for atom in atoms
    )


def _is_harmless(program: Program, atom: Instance, path: Path) -> bool:
    names = ancestor_names(program, atom.cls)
    if not program.knowledge.load(Flow).harmless_types.isdisjoint(names):
        return True
    if atom.literal is not None:
        return True
    if atom.cls.module.in_project or not atom.args or first_attribute(path):
        return False
    held = atom.args
    if path and len(held) == 2 and not _MAPPINGS.isdisjoint(names):
        held = held[:1] if path[0] == ITERATED else held[1:]
    return all(is_harmless(program, argument, path[1:]) for argument in held)


def _is_limited_field(program: Program, cls: Scope, name: str) -> bool:
    """Whether a model gives a field a pattern, choices or a validator of its own."""
    for owner in own_ancestors(program, cls):
        for _, bound in owner.each(owner.body.bindings.get(name, ()), v.Bound):
            calls = declarations(program, owner, bound.annotation, bound.value)
            if any(converts(program, *call) for call in calls):
                return True
        for call_id, call in owner.calls():
            if owner.last_name(call_id) in _VALIDATORS and name in map(owner.literal, call.args):
                return True
        for method in owner.children:
            if method.name == "__post_init__" and method.receiver:
                field = Subject(f"{method.header.parameters[0].name}.{name}", frozenset([0]))
                if is_checked(program, method, field, NONE):
                    return True
    return False


class CheckedFlows(Flows):
    """The flows of text, which end at a check and at a type that cannot hold any."""

    is_deep = True

    def targets(self, scope: Scope, call_id: Id) -> list[CallSite]:
        return own_targets(self.program, scope, call_id)

    def lasts(self, write: Write) -> bool:
        """A constructor may raise for a bad value after it has stored it."""
        function = write.scope
        is_set_up = function.name == "__init__" and not write.method and write.value != NONE
        return not is_set_up or not any(
            is_checked(self.program, function, subject_of(function, place), NONE)
            for place in (write.at, write.value)
        )

    def reaches(self, binding: Binding, place: Id) -> bool:
        subject = subject_of(binding.scope, binding.id)
        return not is_checked(self.program, binding.scope, subject, place)

    def is_followed(self, scope: Scope, read_id: Id, path: Path) -> bool:
        program, read = self.program, scope.values[read_id]
        assert type(read) is v.Attr
        classes = project_classes(program, scope, read.base)
        if any(_is_limited_field(program, cls, read.name) for cls in classes):
            return False
        type_ = plain_type_of(program, scope, read_id)
        is_own = scope.method_of_self(read.base) is not None
        is_inferred_literal = is_own and any(getattr(atom, "literal", None) for atom in type_)
        return is_inferred_literal or not is_harmless(program, type_, path)
