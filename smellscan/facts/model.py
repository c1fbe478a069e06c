"""The facts of one file: its scopes, and in each the statements, values and definitions."""

from bisect import bisect_right
from enum import IntEnum
from typing import Literal

import msgspec
from msgspec import Struct

from smellscan.facts.values import NONE, AnyValue, Id


class Within(IntEnum):
    """What surrounds a value, and what `Context.value` then is."""

    SCOPE = 0  # the root
    TEST = 1  # runs only if the test's truth is `holds`
    PASSED = 2  # the same, because the other branch of an earlier `if` or `assert` left
    TRY = 3  # the body of a `try`
    HANDLER = 4  # an `except` clause; the exception types, or NONE
    TRY_ELSE = 5
    FINALLY = 6
    WITH = 7  # the manager
    LOOP = 8  # a loop or comprehension; the Element, or a `while`'s test
    ANNOTATION = 9
    DEAD = 10  # after a `return`, `raise`, `break` or `continue`


class Context(Struct, array_like=True, gc=False):
    """One link in the chain of guards, handlers and loops around a value."""

    kind: Within
    parent: int
    value: Id
    holds: bool
    statement: int  # the `if`, `try`, `except`, `with` or loop; the nearest one in an expression


class Statement(Struct, array_like=True, gc=False):
    """A statement, or an `except` or `case` clause. Listed in source order, parents first.

    `kind` and what `operands` then holds:

    - "expr", "return", "if", "while", "match", "case", "except": the one value or test, or NONE
    - "assign": the value, then each target (a Bound, Attr or Subscript)
    - "augassign": the Binary, then the target
    - "annassign": the value or NONE, then the target
    - "for": the Element, then each target
    - "with": each Entered
    - "raise": the exception and its cause, each perhaps NONE
    - "assert": the test, and the message or NONE
    - "import": each Imported
    - "def", "class": the Defined
    - "del": each target
    - "try", "pass", "break", "continue", "global", "type": nothing

    Docstrings are left out. An `elif` is an "if" alone in its parent's "else" block.
    """

    kind: str
    line: int
    col: int
    end_line: int
    end_col: int
    context: int
    parent: int  # NONE at the top of the scope
    block: str  # which of the parent's blocks: "body", "else", "finally" or "clauses"
    first_value: Id  # its own values run from here to its first child's, or the next statement's
    end: int = 0  # the index after the last statement nested in it
    operands: list[Id] = []


class ParameterKind(IntEnum):
    """How an argument may be passed."""

    POSITIONAL_ONLY = 0
    ORDINARY = 1
    VAR_POSITIONAL = 2
    KEYWORD_ONLY = 3
    VAR_KEYWORD = 4


class Parameter(Struct, array_like=True, gc=False):
    """A parameter. Its annotation and default are values of the enclosing scope."""

    name: str
    kind: ParameterKind
    annotation: Id
    default: Id


class Definition(Struct, array_like=True, gc=False, kw_only=True):
    """The header of a function, lambda or class. Its `Id`s are values of the enclosing scope."""

    kind: Literal["function", "lambda", "class"]
    name: str
    scope: int  # its body, in `FileFacts.bodies`
    value: Id  # its Defined
    line: int
    name_col: int
    end_line: int
    end_col: int
    is_async: bool = False
    takes_instance: bool = False  # in a class body, and neither a static nor a class method
    decorators: list[Id] = []
    parameters: list[Parameter] = []
    returns: Id = NONE
    bases: list[Id] = []
    keywords: list[Id] = []
    type_parameters: list[str] = []
    docstring: str = ""


class Store(Struct, array_like=True, gc=False):
    """An assignment to an attribute or a subscript. `value` is NONE for `del` or no value."""

    target: Id
    value: Id
    annotation: Id


class Body(Struct, array_like=True, gc=False):
    """The facts of one module, class, function or lambda, without those nested in it."""

    values: list[AnyValue] = []
    statements: list[Statement] = []
    contexts: list[Context] = []
    definitions: list[Definition] = []
    bindings: dict[str, list[Id]] = {}  # each name's Param and Bound values, in order
    declared_global: list[str] = []
    outer_writes: dict[str, list[Id]] = {}  # Bounds of `global` and `nonlocal` names
    calls: list[Id] = []
    reads: list[Id] = []  # Attrs that are read, not stored to
    stores: list[Store] = []
    imports: list[Id] = []
    returns: list[Id] = []  # NONE for a bare `return`
    yields: list[Id] = []
    falls_through: bool = True  # can reach its end without `return` or `raise`


class Problem(Struct, array_like=True):
    """Why a file, or part of one, has no facts: a "syntax" error or a "limit" of the analysis."""

    kind: Literal["syntax", "limit"]
    message: str
    line: int = 1
    col: int = 0


class NotebookFacts(Struct, array_like=True):
    """What a notebook's code does not show."""

    starts: list[int]  # the first line of each cell
    failing: list[int]  # those of the cells that are tagged as failing, or as not to be run
    timed: list[int]  # the lines that a magic runs in order to measure them
    metadata: list[str]  # its keys, which tell where the notebook runs

    def cell_of(self, line: int) -> int:
        """The first line of the cell that holds a line."""
        return self.starts[bisect_right(self.starts, line) - 1]


# Bytes where a file's numbers allow: most keys have one scope, and Python shares single bytes.
Index = dict[str, bytes | list[int]]


class FileFacts(Struct):
    """All that is known of one file. It depends on the file's content and on nothing else."""

    bodies: list[bytes] = []  # encoded, since most are never read again; the module's is first
    parents: list[int] = []  # for each body, the one that holds its Definition
    index: Index = {}  # see `facts.index`
    shapes: bytes = b""  # see `facts.shapes`
    bound_names: str = ""  # those of every scope, between spaces
    line_count: int = 0
    docstring: str = ""
    problem: Problem | None = None
    refusal: Problem | None = None  # it parses, and has all its facts, but does not compile
    notebook: NotebookFacts | None = None

    def body(self, number: int) -> Body:
        """Decode one body. That of a function in an outline is empty."""
        encoded = self.bodies[number] if self.bodies else b""
        return _body_decoder.decode(encoded) if encoded else empty_body()


def empty_body() -> Body:
    """A body with only its root context."""
    return Body(contexts=[Context(Within.SCOPE, NONE, NONE, True, NONE)])


_body_decoder = msgspec.msgpack.Decoder(Body)
