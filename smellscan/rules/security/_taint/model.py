"""The vocabulary of a backward search: parts of values, and the moves from one to the next."""

from dataclasses import dataclass, field
from enum import Enum, auto

from msgspec import Struct

from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.store.scope import Scope

Selector = tuple[str, object]
Path = tuple[Selector, ...]  # which part of a value is wanted; empty for all that it holds

ITERATED: Selector = ("iterated", None)  # a list's items, a dict's keys
ANY_ITEM: Selector = ("item", ...)  # a list's items, a dict's values
SCRIPT: Selector = ("script", None)  # the items of an argument list that a shell will read
SCRIPT_OR_TEXT: Selector = ("script", "or text")  # the same, or all of it if it is a string
ENCODED: Selector = ("encoded", None)  # what decoding will bring back
UNKNOWN_TEXT = "\0"


def attribute(name: str) -> Selector:
    """`value.name`."""
    return "attribute", name


def item(key: object) -> Selector:
    """`value[key]`; any item where the key is `...`."""
    return "item", key


def first_attribute(path: Path) -> str:
    """The attribute that a path starts with; else empty."""
    return str(path[0][1]) if path and path[0][0] == "attribute" else ""


def wants_script(path: Path) -> bool:
    """Whether a path is SCRIPT or SCRIPT_OR_TEXT."""
    return bool(path) and path[0][0] == "script"


def unindexed(path: Path) -> Path:
    """The same path, for a sequence whose items may have moved."""
    is_index = bool(path) and path[0][0] == "item" and isinstance(path[0][1], int)
    return (ANY_ITEM, *path[1:]) if is_index else path


def may_be_same(one: object, other: object) -> bool:
    """Whether two keys, each perhaps `...`, may be equal."""
    return one is ... or other is ... or one == other


class Event(Enum):
    """What happens to a value at a step of its trace."""

    ASSIGNED = auto()
    STORED = auto()
    PASSED = auto()
    RETURNED = auto()
    SPLICED = auto()


class Step(Struct, frozen=True):
    """One step of a trace. `name` is the variable, container or function concerned."""

    event: Event
    scope: Scope
    id: Id
    name: str = ""


class Hole(Struct, frozen=True):
    """The place of a piece in the text that the expression `builder` makes."""

    builder: Id
    before: str
    after: str
    wording: str  # the literal text of this one expression


class Move(Struct, frozen=True):
    """The value may be, or hold, that part of another value."""

    scope: Scope
    id: Id
    path: Path = ()
    step: Step | None = None
    hole: Hole | None = None
    site: CallSite | None = None  # the call through which `scope` is entered
    doubled: str = ""  # a quote character that is escaped or removed on the way


class Origin(Struct, frozen=True):
    """Where text enters the program. `kind` is a SourceKind, or "parameter"."""

    kind: str
    scope: Scope
    id: Id
    member: str = ""  # the attribute of that value which holds the text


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
