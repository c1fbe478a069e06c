"""What a template names, whichever language it is written in."""

from bisect import bisect_right
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.exemption import Reason
from smellscan.core.location import Location
from smellscan.facts.source import source_lines
from smellscan.frameworks.wiring import RouteUse

DJANGO, JINJA = "django", "jinja"
Chain = tuple[str, ...]  # a variable, then attributes or keys
EACH = "*"  # in a chain, what a loop draws
CALLED = "()"  # in a chain, the result of a call without arguments
GET = "get()"  # in a chain, says that the next step is the argument of `get`


class Unsure(Reason):
    """Why a name that was not found is not reported. See the page of unknown-template."""

    OPEN_SEARCH = "open-search-path"
    BUILT = "built-template"
    NOT_RENDERED = "never-rendered"
    OPEN_LIBRARY = "open-tag-library"
    OPEN_CONTEXT = "open-context"
    OTHER_CALLER = "other-caller"
    GUARDED = "guarded-read"
    MAY_BE_BLANK = "may-be-blank"
    OTHER_OBJECT = "other-object"


class Use(Enum):
    """What is done with a value that is read."""

    SHOWN = auto()
    TESTED = auto()
    OPTIONAL = auto()  # it has a default, or is handed to something that may have one
    PROBED = auto()  # the template asks whether it exists, or has a sibling to fall back on


class Site(Struct, frozen=True):
    """What surrounds a place in a template."""

    names: dict[str, Chain] = {}  # what loops and `with` bind; empty where that is not known
    tests: tuple[Chain, ...] = ()  # read by the conditions and loops around it
    blocks: tuple[str, ...] = ()  # outermost first
    macro: str = ""  # the one that it is in, and that only a call runs
    is_opaque: bool = False  # within a tag that may add any variable
    is_sealed: bool = False  # it has only `names`, as after `{% include ... only %}`

    def resolved(self, chain: Chain) -> Chain:
        """A chain in terms of the template's own variables; empty if it has no such form."""
        start = self.names.get(chain[0], () if self.is_sealed else chain[:1]) if chain else ()
        return start + chain[1:] if start else ()

    def binding(self, names: dict[str, Chain]) -> "Site":
        """The same place, with some more names."""
        return replace(self, names=self.names | names)

    def within(self, outer: "Site") -> "Site":
        """This place, in terms of the template that includes it or shows its block at `outer`."""
        names = {name: outer.resolved(chain) for name, chain in self.names.items()}
        return Site(
            names if self.is_sealed else outer.names | names,
            (*outer.tests, *filter(None, map(outer.resolved, self.tests))),
            self.blocks,
            self.macro,
            self.is_opaque or outer.is_opaque,
            self.is_sealed or outer.is_sealed,
        )


class Read(Struct, frozen=True):
    """A variable, or a part of one."""

    chain: Chain  # as it is written
    location: Location
    site: Site
    use: Use


class Reference(Struct, frozen=True, kw_only=True):
    """An `extends`, `include` or `import`."""

    tag: str
    names: tuple[str, ...]  # the first that exists is taken; empty if it is computed
    location: Location
    site: Site  # with what it passes
    is_optional: bool = False


class Call(Struct, frozen=True):
    """A use of what may be a macro or an inclusion tag."""

    name: Chain
    arguments: dict[int | str, Chain]  # by position or keyword, in the template's own terms
    site: Site

    def given(self, position: int, name: str) -> Chain:
        """The argument of a parameter; empty if it is not known."""
        return self.arguments.get(name) or self.arguments.get(position, ())


class Word(Struct, frozen=True):
    """A name in a Django template that a tag library must answer for."""

    kind: str  # "library", "tag" or "filter"
    name: str
    location: Location


class Template(Struct):
    """The outline of one file."""

    reads: list[Read] = []
    references: list[Reference] = []
    routes: list[RouteUse] = []
    words: list[Word] = []
    blocks: dict[str, Site] = {}
    assigned: set[str] = set()  # the variables that any of its tags may set
    replaced: set[str] = set()  # those of them that a tag is seen to set
    calls: list[Call] = []
    macros: dict[str, tuple[str, ...]] = {}  # with their parameters
    imported: dict[str, tuple[Reference, str]] = {}  # each name's macro; empty for the whole file


def plain(chain: Chain) -> Chain:
    """The same chain for `a.get("b")` as for `a.b`."""
    return tuple(step for step in chain if step != GET)


def drawn(targets: list[str], iterable: Chain) -> dict[str, Chain]:
    """What a loop binds. Several targets take an item apart."""
    if len(targets) == 1 or not iterable:
        return dict.fromkeys(targets, iterable and (*iterable, EACH))
    return {name: (*iterable, EACH, str(at)) for at, name in enumerate(targets)}


def _is_in_name(neighbours: str) -> bool:
    return any(each.isalnum() or each == "_" for each in neighbours)


class Text:
    """A template's source, and the places in it."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.source = "\n".join(source_lines(content))
        self.code = self.source  # a reader may blank out what is not within a tag
        self.starts = [0]
        for line in self.source.split("\n"):
            self.starts.append(self.starts[-1] + len(line) + 1)

    def locate(self, word: str, offset: int) -> Location:
        """The first occurrence of a whole word from an offset on; else that offset."""
        code, start = self.code, self.code.find(word, offset)
        while start > 0 and _is_in_name(
            code[start - 1] + code[start + len(word) : start + len(word) + 1]
        ):
            start = code.find(word, start + 1)
        start = max(start, offset)
        line = bisect_right(self.starts, start)
        column = start - self.starts[line - 1] + 1
        return Location(self.path, line, column, line, column + len(word))
