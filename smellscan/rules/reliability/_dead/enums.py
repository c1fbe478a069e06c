"""Members of an enum that are compared with strings."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, without_none
from smellscan.rules.reliability._dead.model import Dead, Spared

_EQUALITIES = (["=="], ["!="], ["in"], ["not in"])
_ENUM_BASES = ["enum.Enum", "builtins.object"]


def enums_as_text(program: Program, scope: Scope) -> Iterator[Dead]:
    """Comparisons and `case` patterns whose strings spell a member's name or value."""
    words = _enum_words(program)
    for at, value in scope.every(v.Compare, v.Matches) if words else ():
        if type(value) is v.Compare and value.ops in _EQUALITIES:
            subject, right = value.operands
            display = scope.get(right, v.Display)
            others = display.items if display else [right]
        elif type(value) is v.Matches:
            subject, others = value.subject, value.constants
        else:
            continue
        texts = [text.lower() for other in others if type(text := scope.literal(other)) is str]
        if len(texts) == len(others) and not words.isdisjoint(texts):
            yield from _judged(program, scope, at, subject)


def _judged(program: Program, scope: Scope, at: Id, subject: Id) -> Iterator[Dead]:
    atoms = without_none(type_of(program, scope, subject))
    classes = [atom.cls for atom in atoms if type(atom) is Instance]
    if (
        not atoms
        or len(classes) < len(atoms)
        or not all(_is_plain(program, cls) for cls in classes)
    ):
        return
    enum = classes[0]
    is_defensive = _tries_both(scope, at, subject, enum) or _may_be_text(program, scope, subject)
    yield Dead(
        scope.head(at),
        f"`{scope.quote(subject, 40)}` is a member of the enum `{enum.name}`, "
        "which never equals a string",
        "compare it with a member, or compare its `.value`",
        (Evidence(f"`{enum.name}` does not derive from `str`", enum.name_location),),
        Spared.DEFENSIVE if is_defensive else None,
    )


@query(on_cycle=frozenset())
def _enum_words(program: Program) -> frozenset[str]:
    """The names and values of the members of the project's plain enums, in lower case."""
    roots = [cls for cls in program.project.scopes_with("base:Enum") if len(cls.header.bases) == 1]
    words: set[str] = set()
    for cls in (heir for root in roots for heir in (root, *subclasses(program, root))):
        literals = (value.value for value in cls.values if type(value) is v.Const)
        words.update(cls.body.bindings, (text for text in literals if type(text) is str))
    return frozenset(map(str.lower, words))


def _is_plain(program: Program, cls: Scope) -> bool:
    own = own_ancestors(program, cls)
    others = [getattr(base, "full_name", "") for base in ancestry(program, cls) if base not in own]
    return others == _ENUM_BASES and not any("__eq__" in base.body.bindings for base in own)


def _tries_both(scope: Scope, at: Id, subject: Id, enum: Scope) -> bool:
    """Whether the same test also takes the value for a member, or the function asks what it is."""
    statement, path = scope.statement_of(at), scope.path(subject)
    return any(
        scope.last_name(read.base) == enum.name
        or (read.name == "value" and scope.path(read.base) == path)
        for read_id, read in scope.each(scope.body.reads, v.Attr)
        if scope.statement_of(read_id) == statement
    ) or any(
        call.args and scope.path(call.args[0]) == path
        for name in ("isinstance", "hasattr")
        for _, call in scope.calls_named(name)
    )


def _may_be_text(program: Program, scope: Scope, subject: Id) -> bool:
    """Whether a string is seen to get there, whatever the annotations say."""
    found = origins(Flows(program), scope, subject, into_callers=True)
    holders = (
        cls
        for move in found.route
        if (read := move.scope.get(move.id, v.Attr))
        for cls in project_classes(program, move.scope, read.base)
    )
    return any(
        type(atom) is Instance and atom.cls.full_name == "builtins.str"
        for source in found.sources
        if not source.path
        for atom in type_of(program, source.scope, source.id)
    ) or any(
        model.unwraps_enums(program, cls) for cls in holders for model in models_in_use(program)
    )
