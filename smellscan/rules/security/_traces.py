"""The steps of a value's path, in words."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from smellscan.core.finding import Evidence
from smellscan.dataflow.trace.model import Event, Step

_WORDS = {
    Event.ASSIGNED: "assigned to `{}`",
    Event.STORED: "stored in `{}`",
    Event.PASSED: "passed to `{}`",
    Event.RETURNED: "returned by `{}`",
    Event.SPLICED: "spliced into {}",
}


def told(steps: Iterable[Step], text: str = "text") -> Iterator[Evidence]:
    """A line of the trace for each step."""
    for step, _ in groupby(steps):
        yield Evidence(_WORDS[step.event].format(step.name or text), step.scope.head(step.id))
