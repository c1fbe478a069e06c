"""The vocabulary of a backward search: the moves from one value to the next, and their trace."""

from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import groupby

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.dataflow.writes.local import put_by
from smellscan.dataflow.writes.parts import Path
from smellscan.dataflow.writes.plain import Write
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope


class Event(Enum):
    """What happens to a value at a step of its trace."""

    ASSIGNED = "assigned to `{}`"
    STORED = "stored in `{}`"
    PASSED = "passed to `{}`"
    RETURNED = "returned by `{}`"
    SPLICED = "spliced into {}"


class Step(Struct, frozen=True):
    """One step of a trace. `name` is the variable, container or function concerned."""

    event: Event
    scope: Scope
    id: Id
    name: str = ""


class Move(Struct, frozen=True):
    """The value may be, or hold, that part of another value."""

    scope: Scope
    id: Id
    path: Path = ()
    step: Step | None = None
    site: CallSite | None = None  # the call through which `scope` is entered
    on_self: str | None = None  # without a site: set if `self` stays, as by `member_of_self`


def told(steps: Iterable[Step], text: str = "text") -> Iterator[Evidence]:
    """A line of a finding's trace for each step. `text` names what a splice builds."""
    for step, _ in groupby(steps):
        yield Evidence(step.event.value.format(step.name or text), step.scope.head(step.id))


def written(program: Program, write: Write, path: Path) -> Iterator[Move]:
    """The moves to what a write puts into a part of its root."""
    scope = write.scope
    for value_id, part in put_by(program, write, path):
        name = scope.path(write.at if write.key == write.at else write.holder)
        step = Step(Event.STORED, scope, write.at, name or scope.path(write.root))
        yield Move(scope, value_id, part, step)
