"""A scope: the facts of one body, with what is needed to find one's way around them."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

from smellscan.core.lazy import lazy
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import (
    Body,
    Context,
    Definition,
    FileFacts,
    ParameterKind,
    Statement,
    Within,
)
from smellscan.facts.narrowing import path_of
from smellscan.facts.values import NONE, Id

if TYPE_CHECKING:
    from smellscan.program.store.module import Module

ValueT = TypeVar("ValueT", bound=v.Value)
_REFERENCES = frozenset({v.Local, v.Outer, v.Attr})
_BINDINGS = frozenset({v.Bound, v.Param})
_PASSING_ON = frozenset({v.Local, v.Bound, v.Tested})
_CLASS_HOOKS = ("__new__", "__init_subclass__", "__class_getitem__")
_FIRST_VALUE = attrgetter("first_value")


class Scope:
    """A module's top level, a class body, a function or a lambda. Compared by identity."""

    # Lazy attributes give each scope a dict of its own shape, in which no look-up is quick.
    __slots__ = (
        *("__dict__", "_facts", "_table", "aspect", "definition", "header", "kind", "module"),
        *("name", "number", "outer", "owner", "parent"),
    )

    def __init__(
        self,
        module: Module,
        parent: Scope | None,
        definition: Definition | None,
        facts: FileFacts,
        number: int,
    ) -> None:
        self.module = module
        self.parent = parent
        self.definition = definition
        self.kind: str = definition.kind if definition else "module"
        self.name: str = definition.name if definition else module.name
        self.number = number
        self.aspect = 0  # the mask that reading the body consults; see `watching`
        # The class whose body defines this function.
        self.owner = (
            parent if parent and parent.kind == "class" and self.kind == "function" else None
        )
        self._facts = facts
        # `values` once read, unwatched, for whoever has an `Id` and so has consulted them.
        self._table: list[Any] = []
        if parent and definition:
            self.outer: Scope = parent
            self.header: Definition = definition  # its `Id`s are values of `outer`

    def __repr__(self) -> str:
        return f"<{self.kind} {self.full_name}>"

    @lazy
    def body(self) -> Body:
        """The facts. Those of a library's function are fetched now, on first use."""
        is_left_out = self.definition and self._facts.bodies and not self._facts.bodies[self.number]
        read = self.module.read_function
        if self.definition and is_left_out and read and not self.module.is_stub:
            own = read(self.definition)
            if own:
                self._facts = own
                return own.body(0)
        return self._facts.body(self.number)

    @property
    def bare_body(self) -> Body:
        """`body`, for a reader to whom a `def` or `class` that calls nothing means nothing.

        What goes through all of this is not redone when one is added to a module or a class.
        """
        return self.body

    def body_for(self, *names: str) -> Body:
        """`body`, for a reader that looks only for the places that spell one of some names."""
        return self.body

    def unload(self) -> None:
        """Free the body. The scope stays itself, and so do its children."""
        self._table = []
        for name in ("body", "values", "_calls", "_calls_by_name", "_by_kind"):
            vars(self).pop(name, None)

    @lazy
    def values(self) -> list[v.AnyValue]:
        """The table of values."""
        self._table = self.body.values
        return self._table

    @lazy
    def children(self) -> list[Scope]:
        """The scope of each of `body.definitions`."""
        definitions = self.body.definitions
        return [Scope(self.module, self, one, self._facts, one.scope) for one in definitions]

    @lazy
    def child_by_number(self) -> dict[int, Scope]:
        """`children`, by the number of their body."""
        return {child.number: child for child in self.children}

    @lazy
    def qualname(self) -> str:
        """`Class.method`; empty for a module."""
        if self.parent is None:
            return ""
        return f"{self.parent.qualname}.{self.name}" if self.parent.parent else self.name

    @lazy
    def full_name(self) -> str:
        """`package.module.Class.method`."""
        return f"{self.module.name}.{self.qualname}" if self.parent else self.module.name

    @lazy
    def decorator_names(self) -> tuple[str, ...]:
        """The last name of each decorator as it is spelled: "route" for `@app.route("/")`."""
        if self.parent is None:
            return ()
        return tuple(self.parent.last_name(one) for one in self.header.decorators)

    @lazy
    def generics(self) -> frozenset[str]:
        """The names that the definitions in this scope declare as `def f[T]` does."""
        definitions = self.bare_body.definitions  # none that is loose declares any
        return frozenset(name for one in definitions for name in one.type_parameters)

    @lazy
    def receiver(self) -> str:
        """What a function's first parameter is: "instance", "class", or empty for neither.

        This is what the language says. `descriptors.descriptor_of` also reads other decorators.
        """
        parameters = self.header.parameters if self.owner else []
        if not parameters or parameters[0].kind > ParameterKind.ORDINARY:
            return ""
        if "staticmethod" in self.decorator_names:
            return ""
        is_of_class = self.name in _CLASS_HOOKS or "classmethod" in self.decorator_names
        return "class" if is_of_class else "instance"

    @lazy
    def is_placeholder(self) -> bool:
        """Whether a function's body is empty, `pass`, `...` or `raise NotImplementedError`."""
        return all(
            statement.kind == "pass"
            or (statement.kind == "expr" and self.get(statement.operands[0], v.Opaque) is not None)
            or (
                statement.kind == "raise"
                and self.last_name(statement.operands[0]) == "NotImplementedError"
            )
            for statement in self.body.statements
        )

    def method_of_self(self, value_id: Id) -> Scope | None:
        """If a value is a method's `self` or `cls`, also seen from a closure, that method."""
        value = self.values[value_id]
        if type(value) is v.Local:
            is_first = self.receiver and self.reaching(value.value) == [0]
            return self if is_first else None
        scope = self.parent if type(value) is v.Outer else None
        while type(value) is v.Outer and scope and scope.kind != "module":
            if scope.kind != "class" and value.name in scope.body.bindings:
                return scope if scope.receiver and scope.body.bindings[value.name] == [0] else None
            scope = scope.parent
        return None

    def own_member(self, value_id: Id) -> str:
        """The `name` of `self.name` or `cls.name`, however the receiver is spelled; else empty."""
        read = self.get(value_id, v.Attr)
        return read.name if read and self.method_of_self(read.base) else ""

    def walk(self) -> Iterator[Scope]:
        """This scope and those nested in it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def get(self, value_id: Id, kind: type[ValueT]) -> ValueT | None:
        """The value, if it is of that kind."""
        value: Any = (self._table or self.values)[value_id] if value_id != NONE else None
        return value if type(value) is kind or kind is v.Value else None

    def each(self, ids: Sequence[Id], kind: type[ValueT]) -> Iterator[tuple[Id, ValueT]]:
        """Those of `ids` that are of a kind, as in `each(body.calls, Call)`."""
        values: list[Any] = self._table or self.values
        for value_id in ids:
            if value_id != NONE and (type(value := values[value_id]) is kind or kind is v.Value):
                yield value_id, value

    def every(self, *kinds: type[ValueT]) -> Sequence[tuple[Id, ValueT]]:
        """All the values of some kinds, in order. Far quicker than a pass over `values`."""
        values: list[Any] = self.values
        ids: list[Id] = []
        for kind in kinds if values else ():
            ids += self._by_kind.get(kind, ())
        ids.sort()
        return [(number, values[number]) for number in ids] if ids else ()

    @lazy
    def _by_kind(self) -> dict[type, list[Id]]:
        by_kind = defaultdict(list)
        for number, value in enumerate(self.values):
            by_kind[type(value)].append(number)
        return by_kind

    def calls(self) -> Sequence[tuple[Id, v.Call]]:
        """Every call, in the order that they are made."""
        return self._calls

    @lazy
    def _calls(self) -> list[tuple[Id, v.Call]]:
        values: list[Any] = self.values
        return [(number, values[number]) for number in self.body.calls]

    def calls_named(self, *names: str) -> Sequence[tuple[Id, v.Call]]:
        """The calls whose callee is spelled with one of some last names, in order."""
        if len(names) == 1:
            return self._calls_by_name.get(names[0], ()) if self.calls() else ()
        return self.calls_among(frozenset(names))

    def calls_among(self, names: frozenset[str]) -> Sequence[tuple[Id, v.Call]]:
        """`calls_named`, at a cost that does not grow with the number of names."""
        found: list[tuple[Id, v.Call]] = []
        for name in names.intersection(self._calls_by_name) if self.calls() else ():
            found += self._calls_by_name[name]
        found.sort(key=itemgetter(0))
        return found

    @lazy
    def _calls_by_name(self) -> dict[str, list[tuple[Id, v.Call]]]:
        values, by_name = self.values, defaultdict(list)
        for pair in self._calls:
            by_name[getattr(values[pair[1].func], "name", "")].append(pair)
        return by_name

    def reaching(self, binding: Id) -> list[Id]:
        """The Bounds and Params behind a Local's `value`, and an Opaque if it may be unbound."""
        values = self._table or self.values
        if type(values[binding]) in _BINDINGS:
            return [binding]
        found, seen, pending = [], set(), [binding]
        while pending:
            one = pending.pop()
            if one in seen:
                continue
            seen.add(one)
            value = values[one]
            if type(value) is v.Tested:
                pending.append(value.value)
            elif type(value) is v.Choice:
                pending += (value.when_false, value.when_true)
            elif type(value) is v.OneOf:
                pending += value.options[::-1]
            else:
                found.append(one)
        return found

    def origin(self, value_id: Id) -> Id:
        """The expression behind a local name, through plain assignments and tests."""
        values = self._table or self.values
        while value_id != NONE:
            value: Any = values[value_id]
            if type(value) not in _PASSING_ON or value.value == NONE:
                break
            value_id = value.value
        return value_id

    def literal(self, value_id: Id) -> object:
        """The constant that a value is, seen through local names; else None."""
        value: Any = (self._table or self.values)[value_id] if value_id != NONE else None
        if type(value) in _PASSING_ON:
            value = (self._table or self.values)[self.origin(value_id)]
        return value.value if type(value) is v.Const else None

    def path(self, value_id: Id) -> str:
        """How a name, attribute chain or constant subscript is spelled; else empty."""
        return path_of(self._table or self.values, value_id) if value_id != NONE else ""

    def last_name(self, value_id: Id) -> str:
        """The name that ends a reference, or the one that a call is to; else empty."""
        value: Any = (self._table or self.values)[value_id] if value_id != NONE else None
        if type(value) is v.Call:
            value = (self._table or self.values)[value.func]
        return value.name if type(value) in _REFERENCES else ""

    def argument(self, call: v.Call, position: int | None, name: str = "") -> Id:
        """The argument passed by a keyword, or else at a position; NONE if neither."""
        values: list[Any] = self._table or self.values
        for keyword in call.keywords if name else ():
            if values[keyword].name == name:
                return cast("Id", values[keyword].value)
        if position is None or position >= len(call.args):
            return NONE
        for argument in call.args[: position + 1]:
            if type(values[argument]) is v.Starred:
                return NONE
        return call.args[position]

    def arguments(self, call: v.Call) -> list[Id]:
        """What a call is given, by position and by keyword."""
        return [*call.args, *(word.value for _, word in self.each(call.keywords, v.Keyword))]

    def outwards(
        self, item: v.Value, *, through_functions: bool
    ) -> Iterator[tuple[Scope, v.Value]]:
        """A value, then each definition that holds it, with the scope in which that stands."""
        scope = self
        yield scope, item
        while scope.parent and (through_functions or scope.kind != "function"):
            scope, item = scope.outer, scope.outer.values[scope.header.value]
            yield scope, item

    def contexts(self, item: v.Value | Statement) -> Iterator[Context]:
        """The guards, handlers and loops around a value or statement, innermost first."""
        contexts = self.body.contexts
        context = contexts[item.context]
        while context.kind is not Within.SCOPE:
            yield context
            context = contexts[context.parent]

    def tests(self, item: v.Value | Statement) -> Iterator[tuple[Id, bool]]:
        """The tests around a value or statement, innermost first, each with its outcome."""
        for context in self.contexts(item):
            if context.kind is Within.TEST or context.kind is Within.PASSED:
                yield context.value, context.holds

    def loops(self, item: v.Value | Statement) -> list[Id]:
        """The Element, or the test of a `while`, of each loop around it, innermost first."""
        return [context.value for context in self.contexts(item) if context.kind is Within.LOOP]

    def block(self, parent: int, name: str = "body") -> list[int]:
        """The statements directly in one block of a statement, or (NONE) of the scope."""
        statements = self.body.statements
        index, end = parent + 1, statements[parent].end if parent != NONE else len(statements)
        found = []
        while index < end:
            if statements[index].block == name:
                found.append(index)
            index = statements[index].end
        return found

    def statement_of(self, value_id: Id) -> int:
        """The index of the innermost statement that an expression is in."""
        return bisect_right(self.bare_body.statements, value_id, key=_FIRST_VALUE) - 1

    def in_two_cells(self, first: Id, second: Id) -> bool:
        """Whether two values are in different cells of a notebook, which run in any order."""
        notebook, values = self.module.facts.notebook, self.values
        if notebook is None or self.parent:
            return False
        return notebook.cell_of(values[first].line) != notebook.cell_of(values[second].line)

    def value_range(self, statement: int) -> range:
        """The values of a statement and of all that is nested in it."""
        body = self.bare_body
        statements, end = body.statements, body.statements[statement].end
        last = statements[end].first_value if end < len(statements) else len(body.values)
        return range(statements[statement].first_value, last)

    def location(self, item: Id | v.Value | Statement) -> Location:
        """The whole range of a value or statement."""
        at = (self._table or self.values)[item] if isinstance(item, int) else item
        return Location(self.module.path, at.line, at.col + 1, at.end_line, at.end_col + 1)

    def head(self, item: Id | v.Value | Statement) -> Location:
        """A range on one line: an attribute's or callee's name, else the item's first line."""
        at = (self._table or self.values)[item] if isinstance(item, int) else item
        if type(at) is v.Call:
            return self.head(at.func)
        path = self.module.path
        if type(at) is v.Attr:
            start = max(at.end_col - len(at.name), 0)
            return Location(path, at.end_line, start + 1, at.end_line, at.end_col + 1)
        if at.end_line == at.line:
            return self.location(at)
        width = len("".join(self.module.lines[at.line - 1 : at.line]).rstrip())
        return Location(path, at.line, at.col + 1, at.line, max(width, at.col + 1) + 1)

    @property
    def name_location(self) -> Location:
        """The name in a `def` or `class` line; a module's first character."""
        header = self.definition
        if header is None:
            return Location(self.module.path, 1, 1, 1, 2)
        start = header.name_col + 1
        width = len("lambda" if self.kind == "lambda" else header.name)
        return Location(self.module.path, header.line, start, header.line, start + width)

    @property
    def extent(self) -> Location:
        """The whole of a function or class, without its decorators."""
        return self.outer.location(self.header.value)

    def source(self, item: Id | v.Value | Statement) -> str:
        """The exact text of a value or statement."""
        at = (self._table or self.values)[item] if isinstance(item, int) else item
        lines = list(self.module.lines[at.line - 1 : at.end_line])
        if lines:
            lines[-1] = lines[-1][: at.end_col]
            lines[0] = lines[0][at.col :]
        return "\n".join(lines)

    def quote(self, item: Id | v.Value | Statement, limit: int = 60) -> str:
        """`source`, on one line and cut to a length that suits a message."""
        text = " ".join(self.source(item).split())
        return text if len(text) <= limit else text[: limit - 3] + "..."
