"""The symbolic-value language that serves types, string flow and units alike.

Each scope has one table of values, in evaluation order. Fields typed `Id` index that table;
`NONE` stands for an absent operand. Every expression has one entry, and a read of a local names
the assignments that reach it, so following `Id`s follows the data.

Hot paths write `type(value) is Call`: on these classes an `isinstance` that fails is ten times
slower.
"""

from itertools import count
from typing import Any, final

from msgspec import Struct

Id = int
NONE: Id = -1

_tags = count()


class Value(Struct, array_like=True, gc=False, tag=lambda _: next(_tags)):
    """Lines count from 1 and columns from 0, in code points. `context` indexes `Body.contexts`."""

    line: int
    col: int
    end_line: int
    end_col: int
    context: int


@final
class Const(Value):
    """A literal string, bytes, number, bool or None. A minus sign is folded in."""

    value: Any


@final
class Opaque(Value):
    """Something not modelled further.

    `kind` is "ellipsis", "complex", "pattern", "template", "unbound", or "captured" for a
    comprehension's variable as a lambda sees it.
    """

    kind: str


@final
class Param(Value):
    """The argument of the scope's parameter number `index`."""

    name: str
    index: int


@final
class Bound(Value):
    """An assignment to a name or a dotted path. `value` is NONE for a bare annotation."""

    name: str
    value: Id
    annotation: Id


@final
class Local(Value):
    """A read of a name of this scope; `value` is the binding, or choice of bindings, it gets."""

    name: str
    value: Id


@final
class Outer(Value):
    """A read of a name from an enclosing function, the module or the builtins.

    In an annotation every name is an Outer, and may also belong to the scope itself.
    """

    name: str
    refined: Id  # what tests on the way here showed about it


@final
class Attr(Value):
    """`base.name`."""

    base: Id
    name: str
    refined: Id  # the store to, or test of, this same path that reaches here


@final
class Subscript(Value):
    """`base[index]`."""

    base: Id
    index: Id
    refined: Id


@final
class Slice(Value):
    """`lower:upper:step`."""

    lower: Id
    upper: Id
    step: Id


@final
class Call(Value):
    """`func(*args, **keywords)`. `args` may hold Starred values; `keywords` holds Keywords."""

    func: Id
    args: list[Id]
    keywords: list[Id]


@final
class Keyword(Value):
    """`name=value` in a call or class header; `name` is empty for `**value`."""

    name: str
    value: Id


@final
class Starred(Value):
    """`*value`."""

    value: Id


@final
class Await(Value):
    """`await value`."""

    value: Id


@final
class Yield(Value):
    """`yield value`, or `yield from value`."""

    value: Id
    delegates: bool


@final
class Element(Value):
    """What a loop or comprehension draws from `iterable`."""

    iterable: Id
    is_async: bool


@final
class Unpacked(Value):
    """Item `index` of an unpacked value, negative after a star. `rest` marks the star itself."""

    value: Id
    index: int
    rest: bool


@final
class Entered(Value):
    """What `with manager as name` binds."""

    manager: Id
    is_async: bool


@final
class Caught(Value):
    """What `except types as name` binds."""

    types: Id
    group: bool


@final
class Display(Value):
    """A "list", "tuple" or "set" written out."""

    kind: str
    items: list[Id]


@final
class DictDisplay(Value):
    """A dict written out. The key of a `**spread` is NONE."""

    keys: list[Id]
    items: list[Id]


@final
class Comprehension(Value):
    """A "list", "set", "dict" or "generator" comprehension. `loops` holds its Elements.

    One that unpacks has a last loop over what it unpacks, whose Element is the item or the key.
    """

    kind: str
    item: Id
    key: Id
    loops: list[Id]
    conditions: list[Id]


@final
class FString(Value):
    """An f-string: Const and Formatted parts."""

    parts: list[Id]


@final
class Formatted(Value):
    """`{value!conversion:spec}`. Before Python 3.12 its range is that of the whole f-string."""

    value: Id
    conversion: str
    spec: Id


@final
class Binary(Value):
    """`left op right`, with `op` as written. `in_place` marks `left op= right`."""

    op: str
    left: Id
    right: Id
    in_place: bool


@final
class Unary(Value):
    """`op operand`: "not", "-", "+" or "~"."""

    op: str
    operand: Id


@final
class Logical(Value):
    """Operands joined by "and" or by "or"."""

    op: str
    operands: list[Id]


@final
class Compare(Value):
    """A comparison, perhaps chained, with `ops` as written ("not in", "is", "<=")."""

    ops: list[str]
    operands: list[Id]


@final
class Matches(Value):
    """The test of a `case`: the subject is of one of `classes` or equals one of `constants`.

    Both are empty where the pattern says neither.
    """

    subject: Id
    classes: list[Id]
    constants: list[Id]


@final
class Choice(Value):
    """`when_true if test else when_false`, written so or left behind by an `if` statement.

    An exit is the call that ends that branch. If it never returns, the branch gives nothing.
    """

    test: Id
    when_true: Id
    when_false: Id
    true_exit: Id = NONE
    false_exit: Id = NONE


@final
class OneOf(Value):
    """Any of several bindings. At the head of a loop, the first is the one from before it."""

    options: list[Id]
    loop: bool = False


@final
class Tested(Value):
    """`value`, where `test` is known to be true (`holds`) or false.

    `path` is how the test spells the value: `x`, `self.x` or `row['x']`. With an `exit`, the call
    that ends the other branch, this is known only if that call never returns.
    """

    value: Id
    test: Id
    holds: bool
    path: str
    exit: Id = NONE


@final
class Imported(Value):
    """`import module`, or `from module import name` with `level` leading dots.

    `binds_root` marks `import a.b`, which binds `a`. The range is that of the name and its alias.
    A `lazy` one runs when its name is first read: it is "written" so, or else "listed" in
    `__lazy_modules__`, which versions before 3.15 ignore.
    """

    module: str
    level: int
    name: str
    binds_root: bool
    lazy: str = ""


@final
class Defined(Value):
    """The function, lambda or class `Body.definitions[index]`, before its decorators apply."""

    index: int


AnyValue = (
    Const
    | Opaque
    | Param
    | Bound
    | Local
    | Outer
    | Attr
    | Subscript
    | Slice
    | Call
    | Keyword
    | Starred
    | Await
    | Yield
    | Element
    | Unpacked
    | Entered
    | Caught
    | Display
    | DictDisplay
    | Comprehension
    | FString
    | Formatted
    | Binary
    | Unary
    | Logical
    | Compare
    | Matches
    | Choice
    | OneOf
    | Tested
    | Imported
    | Defined
)
