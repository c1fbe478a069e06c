"""What a search for text adds to the vocabulary of tracing."""

from dataclasses import dataclass, field

from msgspec import Struct

from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.writes.parts import Path, Selector
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope

SCRIPT: Selector = ("script", None)  # the items of an argument list that a shell will read
SCRIPT_OR_TEXT: Selector = ("script", "or text")  # the same, or all of it if it is a string
ENCODED: Selector = ("encoded", None)  # what decoding will bring back


def wants_script(path: Path) -> bool:
    """Whether a path is SCRIPT or SCRIPT_OR_TEXT."""
    return bool(path) and path[0][0] == "script"


class Hole(Struct, frozen=True):
    """The place of a piece in the text that the expression `builder` makes."""

    builder: Id
    before: str
    after: str
    wording: str  # the literal text of this one expression


class TextMove(Move, frozen=True):
    """A move to a piece of a text."""

    hole: Hole | None = None
    doubled: str = ""  # a quote character that is escaped or removed on the way


class Origin(Struct, frozen=True):
    """Where text enters the program: a SourceKind, a "command", a "parameter" or "unknown"."""

    kind: str
    scope: Scope
    id: Id
    member: str = ""  # the attribute of that value which holds the text

    @property
    def parameter(self) -> str:
        """The name of the parameter that it is; else empty."""
        parameter = self.scope.get(self.id, v.Param)
        return parameter.name if parameter else ""


@dataclass(frozen=True)
class Splice:
    """Where a piece goes into the text, with the text on each side as far as it is known."""

    scope: Scope
    builder: Id
    piece: Id
    before: str = field(compare=False)
    after: str = field(compare=False)
    quote: str  # the quote character around the piece; else empty
    is_value: bool  # a bound parameter could stand there
    is_literal: bool  # the builder only puts quotes around the piece, as a driver would do safely

    @property
    def is_quoted_value(self) -> bool:
        """Whether it is a value between quotes that are written by hand."""
        return self.is_value and bool(self.quote)
