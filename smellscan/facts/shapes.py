"""Statements with their local names and literals taken out, as hashes, for finding copies.

A *step* is a statement or clause, other than an import or declaration. Its *exact* hash keeps
operators, attributes and outside names. Its *loose* hash keeps only operators and called names, so
it survives an expression put in place of a parameter. These index keys are added:

| Key | The scope |
|---|---|
| `clone:HASH` | holds `CLONE_WINDOW` steps in a row with these exact hashes (listed each time) |
| `helper:HASH` | is a function whose body could be found elsewhere by these loose hashes |
| `like:HASH` | is a function with this pair: its name and a long step, or two long steps |
"""

from array import array
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Body, Statement, Within
from smellscan.facts.values import NONE

CLONE_WINDOW = 5
HELPER_WINDOW = 3
LEAST_RENAMED_STEPS = 4  # a smaller function is compared only with its namesakes
COPY_KEYS = ("clone:", "helper:", "like:")
LOG = "log"  # stands for any statement that only logs or prints
BLOCKS = ("body", "else", "finally", "clauses")

_HASH_BYTES = 4
_LEAST_VARIETY = 3  # different working steps in a window that is worth a key
_LEAST_OPERATIONS = 2
_LONGEST_HELPER = 80
_LIKE_STEPS = 4
_LEAST_LIKE_TOKENS = 10
_SKIPPED = frozenset({"import", "global"})
_STEERING = frozenset({"if", "for", "while", "with", "match"})
_EXACT_KINDS = {"annassign": "assign"}
_LOOSE_KINDS = {"annassign": "assign", "return": "assign"}
_LOG_CALLS = frozenset(
    {"print", "echo", "secho", "log", "debug", "info", "warn", "warning", "error", "exception"}
    | {"critical", "success", "trace"}
)
_TEXT_CALLS = frozenset({"append", "write", "add_argument", "add_option", "add_column", "add_row"})
_NAMED = (v.Imported, v.Defined)  # a local bound to one of these keeps its name
_FIXED_TOKENS: dict[type, str] = {
    v.Subscript: "[]",
    v.Slice: ":",
    v.Starred: "*",
    v.Yield: "yield",
    v.Element: "in",
    v.DictDisplay: "{}",
    v.Defined: "def",
}
_OPERATORS = frozenset({v.Binary, v.Unary, v.Logical})
_BLOCK_NUMBERS = {block: number for number, block in enumerate(BLOCKS)}


class Shape(Struct, array_like=True, gc=False):
    """The steps of one function or module. Each list has an item for each step."""

    name: str
    exact: list[int]
    loose: list[int]
    levels: list[int]  # the depth times `len(BLOCKS)`, plus the number of the block it is in
    lengths: list[int]  # in tokens
    probes: list[int]  # the `helper:` hash of the window that starts here, or 0 if too plain


class Shapes(Struct, array_like=True):
    """The encoding of `FileFacts.shapes`."""

    sizes: list[int] = []  # for each body, its statements, without those of nested scopes
    by_scope: dict[int, Shape] = {}


_decoder = msgspec.msgpack.Decoder(Shapes)


def decode_shapes(encoded: bytes) -> Shapes:
    """Read `FileFacts.shapes`."""
    return _decoder.decode(encoded) if encoded else Shapes()


def probes_for(keys: Collection[str]) -> list[bytes]:
    """What the encoded shapes of a file hold if it probes for one of some `helper:` keys."""
    helpers = (key.removeprefix("helper:") for key in keys if key.startswith("helper:"))
    return [msgspec.msgpack.encode(int(probe, 16)) for probe in helpers]


def file_shapes(bodies: Sequence[Body], index: dict[str, list[int]]) -> bytes:
    """Encode the shapes of a file, and add their keys to its index."""
    definitions = {one.scope: one for body in bodies for one in body.definitions}
    shapes = Shapes()
    for number, body in enumerate(bodies):
        definition = definitions.get(number)
        kind = definition.kind if definition else "module"
        size = sum([statement.block != "clauses" for statement in body.statements])
        shapes.sizes.append(0 if kind == "lambda" else size)
        if size > 1 and (kind == "function" or (kind == "module" and _is_script(body))):
            shapes.by_scope[number], keys = _shape(body, definition.name if definition else "")
            for key in keys:
                index.setdefault(key, []).append(number)
    return msgspec.msgpack.encode(shapes)


def steps_of(body: Body) -> Iterator[tuple[int, Statement, int, int]]:
    """Each step's index among the statements, the statement, and the range of its own values."""
    statements = body.statements
    stops = [statement.first_value for statement in statements[1:]]
    stops.append(len(body.values))
    for number, statement in enumerate(statements):
        if statement.kind not in _SKIPPED:
            start = statement.first_value
            if statement.kind == "annassign":
                while body.contexts[body.values[start].context].kind is Within.ANNOTATION:
                    start += 1
            yield number, statement, start, stops[number]


def tokens_of(values: Sequence[Any]) -> tuple[list[str], list[str]]:
    """The exact and the loose token of each value. Literals and what is only inferred have none."""
    exact, loose = [""] * len(values), [""] * len(values)
    const, local, bound, attr, call, outer = v.Const, v.Local, v.Bound, v.Attr, v.Call, v.Outer
    for number, value in enumerate(values):
        kind = type(value)
        if kind is local:
            source = values[value.value]
            is_named = type(source) is bound and type(values[source.value]) in _NAMED
            exact[number] = value.name if is_named else "$"
        elif kind is const or kind is v.Tested:
            continue
        elif kind is attr:
            exact[number] = "." + value.name
        elif kind is call:
            exact[number] = f"({len(value.args)})"
            loose[number] = exact[value.func].lstrip(".") + "()"
        elif kind is outer:
            exact[number] = "" if value.name.isupper() else value.name
        elif kind is bound:
            exact[number] = "=" if value.name.isidentifier() else ""
        elif kind in _FIXED_TOKENS:
            exact[number] = _FIXED_TOKENS[kind]
        elif kind is v.Keyword:
            exact[number] = value.name + "="
        elif kind in _OPERATORS:
            exact[number] = loose[number] = value.op
        elif kind is v.Compare:
            exact[number] = loose[number] = ",".join(value.ops)
        elif kind is v.Display or kind is v.Comprehension:
            exact[number] = value.kind
    return exact, loose


def output_kind(values: Sequence[v.AnyValue], statement: Statement) -> str:
    """`LOG`, "text" for a statement that only adds some wording to a list or file, or empty."""
    call = values[statement.operands[0]] if statement.kind == "expr" else None
    if type(call) is not v.Call:
        return ""
    name = getattr(values[call.func], "name", "")
    if name in _LOG_CALLS:
        return LOG
    first = values[call.args[0]] if call.args and name in _TEXT_CALLS else None
    return "text" if type(first) is v.Const or type(first) is v.FString else ""


def does_work(statement: Statement, has_operations: bool) -> bool:
    """Whether a step that is not output computes or steers anything."""
    return has_operations or statement.kind in _STEERING


def _is_script(body: Body) -> bool:
    """A top level without a loop or `with` holds declarations, whatever they call."""
    return any(statement.kind in ("for", "while", "with") for statement in body.statements)


def _shape(body: Body, name: str) -> tuple[Shape, list[str]]:
    exact_tokens, loose_tokens = tokens_of(body.values)
    shape = Shape(name, [], [], [], [], [])
    depths = {NONE: -1}
    operations: list[int] = []
    working: list[int] = []
    for number, statement, start, stop in steps_of(body):
        kind = statement.kind
        output = output_kind(body.values, statement) if kind == "expr" else ""
        if output == LOG:
            kind, stop = LOG, start
        exact = (_EXACT_KINDS.get(kind, kind), *filter(None, exact_tokens[start:stop]))
        # What a loop goes over is so often an argument that it is no part of the loose hash.
        kept = () if kind == "for" else filter(None, loose_tokens[start:stop])
        loose = (_LOOSE_KINDS.get(kind, kind), *kept)
        shape.exact.append(step := crc32(" ".join(exact).encode()))
        shape.loose.append(crc32(" ".join(loose).encode()))
        depth = depths[number] = depths[statement.parent] + 1
        shape.levels.append(depth * len(BLOCKS) + _BLOCK_NUMBERS[statement.block])
        shape.lengths.append(len(exact) - 1)
        operations.append(0 if output else len(loose) - 1)
        working.append(step if not output and does_work(statement, len(loose) > 1) else 0)
    weights = _add_probes(shape, operations)
    keys = _clone_keys(shape, working)
    if name and not name.startswith("__"):
        keys += dict.fromkeys(_helper_keys(shape, weights, body.statements[-1].kind == "return"))
        keys += _like_keys(shape, working)
    return shape, keys


def _window_hashes(hashes: Sequence[int], starts: Sequence[int], width: int) -> list[int]:
    packed = array("I", hashes).tobytes()
    return [crc32(packed[_HASH_BYTES * at : _HASH_BYTES * (at + width)]) for at in starts]


def _add_probes(shape: Shape, operations: list[int]) -> list[int]:
    """Fill in `shape.probes`. Returns the number of operations in each window.

    Two telling steps are a window already, which leaves a short helper's first and last free.
    """
    loose, packed = shape.loose, array("I", shape.loose).tobytes()
    weights = []
    for at in range(len(loose) - HELPER_WINDOW + 1):
        is_telling = operations[at] and operations[at + 1] and loose[at] != loose[at + 1]
        stop = at + (2 if is_telling else HELPER_WINDOW)
        weights.append(weight := sum(operations[at:stop]))
        window = packed[_HASH_BYTES * at : _HASH_BYTES * stop]
        shape.probes.append(crc32(window) if weight >= _LEAST_OPERATIONS else 0)
    return weights


def _clone_keys(shape: Shape, working: list[int]) -> list[str]:
    starts = [
        at
        for at in range(len(working) - CLONE_WINDOW + 1)
        if len({0, *working[at : at + CLONE_WINDOW]}) > _LEAST_VARIETY
    ]
    return [f"clone:{one:x}" for one in _window_hashes(shape.exact, starts, CLONE_WINDOW)]


def _helper_keys(shape: Shape, weights: list[int], ends_in_return: bool) -> list[str]:
    """The weightiest window, and one without the first step, which arguments often change."""
    if not weights or len(shape.exact) > _LONGEST_HELPER:
        return []
    before_return = range(max(len(weights) - ends_in_return, 1))
    after_first = before_return[1:] or [len(weights) - 1]
    anchors = [max(starts, key=weights.__getitem__) for starts in (before_return, after_first)]
    return [f"helper:{shape.probes[at]:x}" for at in anchors if shape.probes[at]]


def _like_keys(shape: Shape, working: list[int]) -> list[str]:
    """Each of the longest steps with the function's name, and each two of them without it."""
    if sum(shape.lengths) < _LEAST_LIKE_TOKENS:
        return []
    steps = {(length, step) for length, step in zip(shape.lengths, working, strict=True) if step}
    longest = [step for _, step in sorted(steps, reverse=True)[:_LIKE_STEPS]]
    name = crc32(shape.name.strip("_").encode())
    keys = [step ^ name for step in longest[: _LIKE_STEPS - 1]]
    if len(shape.exact) >= LEAST_RENAMED_STEPS:
        keys += [one ^ other for one, other in combinations(longest, 2)]
    return [f"like:{key:x}" for key in keys]
