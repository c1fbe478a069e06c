"""The state of extraction inside one scope: its tables, and the bindings that reach this point."""

import ast
from collections.abc import Sequence

from msgspec import Struct

from smellscan.facts.model import Body, Context, Statement, Within, empty_body
from smellscan.facts.values import (
    NONE,
    AnyValue,
    Bound,
    Choice,
    Id,
    Local,
    OneOf,
    Opaque,
    Outer,
    Tested,
    Value,
)

# Name to binding. Keys that start with a dot are paths that were tested or stored to.
Reaching = dict[str, Id]
Positioned = (
    ast.expr | ast.stmt | ast.arg | ast.alias | ast.keyword | ast.excepthandler | ast.pattern
)


_LEFT_OUT = empty_body()


class FileBuilder(Struct):
    """What the scopes of one file share."""

    lines: Sequence[str]
    outline: bool  # leave function bodies empty
    has_walrus: bool
    bodies: list[Body] = []
    parents: list[int] = []
    skipped: dict[int, ast.FunctionDef | ast.AsyncFunctionDef] = {}


class LoopExits(Struct):
    """The bindings at each `break` and `continue` of a loop."""

    breaks: list[Reaching] = []
    continues: list[Reaching] = []


class Builder:
    """Collects one Body."""

    def __init__(self, file: FileBuilder, parent: int) -> None:
        self.file = file
        self.number = len(file.bodies)
        self.body = empty_body()
        file.bodies.append(self.body)
        file.parents.append(parent)
        self.values = self.body.values
        self.reaching: Reaching = {}
        self.context = 0
        self.statement = NONE
        self.live = True
        self.in_annotation = False
        self.is_class = False
        self.instance = ""  # what this method, or the one around, names its instance
        self.loops: list[LoopExits] = []
        self.history: list[tuple[str, Id]] = []  # every binding so far, for `except` clauses
        self.foreign: set[str] = set()  # declared `global` or `nonlocal`
        self.outer_reads: list[Id] = []
        self.comprehension_names: frozenset[str] = frozenset()  # also those around a lambda
        self.subjects: dict[Id, dict[str, Id]] = {}  # the paths that each test is about
        self.path_roots: set[str] = set()
        self.path_tails: set[object] = set()
        self.shared: dict[object, Id] = {}  # in an outline, the values that are added only once
        self._unbound = NONE

    def nested(self, *, is_class: bool) -> "Builder":
        """Start the scope of a definition in this one."""
        inner = Builder(self.file, self.number)
        inner.is_class, inner.instance = is_class, self.instance
        return inner

    def skip(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        """Only number the scope of a function, as an outline does."""
        self.file.skipped[len(self.file.bodies)] = function
        self.file.bodies.append(_LEFT_OUT)
        self.file.parents.append(self.number)

    def add(self, value: AnyValue) -> Id:
        """Append to the table."""
        self.values.append(value)
        return len(self.values) - 1

    def beside(self, value: Value) -> tuple[int, int, int, int, int]:
        """The fields that every Value starts with, for one that shares another's range."""
        return value.line, value.col, value.end_line, value.end_col, self.context

    def at(self, node: Positioned) -> tuple[int, int, int, int, int]:
        """The fields that every Value starts with."""
        return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, self.context  # type: ignore[return-value]

    def enter(self, kind: Within, value: Id = NONE, holds: bool = True) -> None:
        """Put what follows inside one more context."""
        self.body.contexts.append(Context(kind, self.context, value, holds, self.statement))
        self.context = len(self.body.contexts) - 1

    def open_statement(self, kind: str, node: Positioned, block: str) -> Statement:
        """Start a statement inside the current one."""
        line, col, end_line, end_col, context = self.at(node)
        parent, first, statements = self.statement, len(self.values), self.body.statements
        statement = Statement(kind, line, col, end_line, end_col, context, parent, block, first)
        self.statement = len(statements)
        statements.append(statement)
        return statement

    def close_statement(self, statement: Statement) -> None:
        """Finish the current statement."""
        statement.end = len(self.body.statements)
        self.statement = statement.parent

    def unbound(self) -> Id:
        """The binding of a name that has none."""
        if self._unbound == NONE:
            self._unbound = self.add(Opaque(0, 0, 0, 0, 0, "unbound"))
        return self._unbound

    def bind(self, name: str, value: Id, node: Positioned, annotation: Id = NONE) -> Id:
        """Assign to a name."""
        line, col, end_line, end_col, context = self.at(node)
        bound = len(self.values)
        self.values.append(Bound(line, col, end_line, end_col, context, name, value, annotation))
        table = self.body.outer_writes if name in self.foreign else self.body.bindings
        table.setdefault(name, []).append(bound)
        if value != NONE:
            self.reach(name, bound)
        return bound

    def reach(self, name: str, binding: Id) -> None:
        """Make `binding` what later reads of `name` get."""
        if name in self.path_roots:
            self.forget_paths(name)
        if name in self.foreign:
            self.reach_path(name, name, binding)
        else:
            self.reaching[name] = binding
            self.history.append((name, binding))

    def reach_path(self, path: str, tail: object, binding: Id) -> None:
        """Make `binding` what is known of a path, whose last name or key is `tail`."""
        self.path_roots.add(path.partition(".")[0].partition("[")[0])
        self.path_tails.add(tail)
        self.reaching["." + path] = binding

    def forget_paths(self, prefix: str) -> None:
        """Drop what is known of a path and of all that hangs from it."""
        whole = "." + prefix
        below = (whole + ".", whole + "[")
        for key in [key for key in self.reaching if key == whole or key.startswith(below)]:
            del self.reaching[key]

    def merge(self, states: Sequence[Reaching], node: Positioned) -> None:
        """Continue from any of `states`; with none, what follows is dead."""
        self.live = bool(states)
        if not states:
            return
        merged = dict(states[0])
        changed = {key for state in states[1:] for key, _ in state.items() ^ merged.items()}
        for key in sorted(changed):
            if key[0] == "." and any(key not in state for state in states):
                merged.pop(key, None)
                continue
            options = [state[key] if key in state else self.unbound() for state in states]
            if len(settled := set(map(self.settled, options))) == 1:
                merged[key] = settled.pop()
            else:
                merged[key] = self.add(OneOf(*self.at(node), list(dict.fromkeys(options))))
        self.reaching = merged

    def settled(self, binding: Id) -> Id:
        """A binding without the tests that hold only if some call never returns.

        Nearly every call does return, so these alone are no reason to tell two bindings apart.
        """
        while (
            binding != NONE and type(last := self.values[binding]) is Tested and last.exit != NONE
        ):
            binding = last.value
        return binding

    def is_same(self, end: Id, start: Id) -> bool:
        """Whether a name is bound at the end of a block as it was at the start."""
        return end == start or self.settled(end) == self.settled(start)

    def choose(self, name: str, test: Id, arms: tuple[Id, Id], exits: tuple[Id, Id]) -> None:
        """Bind `name` to one of two bindings, as `test` decides."""
        when_true, when_false = (self.unbound() if arm == NONE else arm for arm in arms)
        place = self.beside(self.values[test])
        self.reaching[name] = self.add(Choice(*place, test, when_true, when_false, *exits))

    def finish_function(self) -> None:
        """A name that a function assigns anywhere is its own, even where it is read first."""
        self.body.falls_through = self.live
        values, bindings = self.values, self.body.bindings
        for read in self.outer_reads:
            value = values[read]
            if type(value) is Outer and value.name in bindings:
                values[read] = Local(
                    value.line,
                    value.col,
                    value.end_line,
                    value.end_col,
                    value.context,
                    value.name,
                    self.unbound(),
                )
