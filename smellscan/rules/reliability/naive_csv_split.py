"""CSV lines taken apart with `split(",")`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from smellscan.conventions.docstrings import (
    docstring_of,
)
from smellscan.conventions.words import has_word, words_of
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    Place,
    assigned_values,
    defining_value,
    live_callers,
    scopes_calling,
)
from smellscan.rules.wording import named

_TRIMMING = frozenset({"strip", "rstrip", "lstrip", "decode", "lower", "replace", "removesuffix"})
_PASSING = frozenset({"list", "iter", "enumerate", "islice", "tuple", "reversed", "tqdm", "sorted"})
_LINE_MAKERS = frozenset({"splitlines", "readlines", "iter_lines", "aiter_lines"})
_OPENERS = frozenset({"open", "StringIO", "TextIOWrapper", "urlopen"})
_OTHER_FORMAT = regex(r"\.(?!csv\b)[a-z]{2,5}\b")
_CSV = frozenset({"csv"})
_MAX_DEPTH = 4


class Lines(Struct, frozen=True):
    """Where text is taken apart into lines, and the functions that it went through."""

    scope: Scope
    id: Id
    through: tuple[Place, ...] = ()


class NaiveCsvSplit(ProgramRule):
    """Traces the text that is split back to the lines of a file."""

    name = "naive-csv-split"
    family = "reliability"
    level = Level.WARNING

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each `split` at a comma. A function draws one finding."""
        for scope in scopes_calling(module, "split"):
            found = []
            for call_id, call in scope.calls():
                method = scope.get(call.func, v.Attr)
                if method and method.name == "split" and _is_comma(program, scope, call):
                    lines = _line_of(program, scope, method.base, 0)
                    if lines and _is_csv(program, scope, call_id, lines):
                        found.append((call_id, lines))
            if found:
                yield self._finding(scope, [scope.head(one) for one, _ in found], found[-1][1])

    def _finding(self, scope: Scope, splits: list[Location], lines: Lines) -> Finding:
        return self.finding(
            f'{named(scope)} parses CSV lines with `split(",")`, so a quoted field that holds a '
            "comma shifts every later column",
            splits[-1],
            evidence=[
                Evidence("the lines come from here", lines.scope.head(lines.id)),
                *(Evidence("they are passed on", at.head(one)) for at, one in lines.through),
                *(Evidence("another line is split here", one) for one in splits[:-1]),
            ],
            help="read the rows with `csv.reader` or `csv.DictReader`",
            subject=scope.qualname,
        )


def _is_comma(program: Program, scope: Scope, call: v.Call) -> bool:
    separator = scope.argument(call, 0, "sep")
    if separator == NONE:
        return False
    if scope.get(scope.origin(separator), v.Param):
        default = scope.header.parameters[scope.origin(separator)].default
        return scope.outer.literal(default) == ","
    holder, value_id = defining_value(program, scope, separator)
    return holder.literal(value_id) in (",", b",")


def _line_of(program: Program, scope: Scope, value_id: Id, depth: int) -> Lines | None:
    """If a value is one whole line of some text, where the lines are made."""
    value_id = scope.origin(value_id)
    value = scope.values[value_id]
    if type(value) is v.Element:
        return _lines(program, scope, value.iterable, depth)
    if type(value) is v.Subscript and not scope.get(value.index, v.Slice):
        return _lines(program, scope, value.base, depth)
    if type(value) is v.Unpacked:
        pair = scope.get(value.value, v.Element)
        if pair and scope.last_name(pair.iterable) == "enumerate":
            return _lines(program, scope, pair.iterable, depth)
        return _lines(program, scope, value.value, depth)
    if type(value) is v.Call:
        name, method = scope.last_name(value_id), scope.get(value.func, v.Attr)
        if method and name in _TRIMMING:
            return _line_of(program, scope, method.base, depth)
        if method and name in ("readline", "pop"):
            return _lines(program, scope, method.base, depth)
        return (
            _lines(program, scope, value.args[0], depth) if name == "next" and value.args else None
        )
    if type(value) is v.Param and depth < _MAX_DEPTH:
        for caller, argument in _arguments(program, scope, value_id):
            if found := _line_of(program, caller, argument, depth + 1):
                return Lines(found.scope, found.id, (*found.through, (caller, argument)))
        if "line" in words_of(value.name) and has_word(f"{scope.name} {value.name}", _CSV):
            return Lines(scope, value_id)
    return None


def _lines(program: Program, scope: Scope, value_id: Id, depth: int) -> Lines | None:
    """If a value is a file or a sequence of whole lines, where they are made."""
    value_id = scope.origin(value_id)
    value = scope.values[value_id]
    if isinstance(value, (v.Entered, v.Await)):
        inner = value.manager if type(value) is v.Entered else value.value
        return _lines(program, scope, inner, depth)
    if type(value) is v.Subscript and scope.get(value.index, v.Slice):
        return _lines(program, scope, value.base, depth)
    if type(value) is v.Unpacked and value.rest:
        return _lines(program, scope, value.value, depth)
    if type(value) is v.Comprehension:
        return _line_of(program, scope, value.item, depth)
    if type(value) is v.Call:
        name = scope.last_name(value_id)
        at_line_ends = name == "split" and scope.literal(scope.argument(value, 0)) in ("\n", "\r\n")
        if at_line_ends or name in _LINE_MAKERS | _OPENERS:
            return Lines(scope, value_id)
        if name in _PASSING and value.args:
            return _lines(program, scope, value.args[0], depth)
    for holder, other in _elsewhere(program, scope, value_id) if depth < _MAX_DEPTH else ():
        yielded = holder.get(other, v.Yield)
        follow = _line_of if yielded and not yielded.delegates else _lines
        if found := follow(program, holder, yielded.value if yielded else other, depth + 1):
            return Lines(found.scope, found.id, (*found.through, (scope, value_id)))
    return None


def _elsewhere(program: Program, scope: Scope, value_id: Id) -> list[Place]:
    """The values in other functions that a parameter, attribute or call stands for."""
    value = scope.values[value_id]
    if type(value) is v.Param:
        return _arguments(program, scope, value_id)
    if isinstance(value, (v.Attr, v.Outer)):
        return assigned_values(program, scope, value_id)
    called = [step.callee for step in steps_in(program, Region.call(scope, value_id))]
    results = [(one, at) for one in called for at in (*one.body.returns, *one.body.yields)]
    return [
        (one, at)
        for one, at in results
        if at != NONE and getattr(one.values[at], "value", 0) != NONE
    ]


def _arguments(program: Program, function: Scope, number: Id) -> list[Place]:
    passed = [(one.scope, one.match().argument(number)) for one in live_callers(program, function)]
    return [place for place in passed if place[1] != NONE]


def _is_csv(program: Program, scope: Scope, split: Id, lines: Lines) -> bool:
    """Whether something names the format, or else a file's lines are read as columns."""
    places = [(lines.scope, lines.id), *lines.through]
    texts = [_origin_words(program, *place) for place in places]
    if re.search(r"\b(?:stdout|check_output|communicate|popen|environ|getenv)\b", texts[0]):
        return False
    literals = map(lines.scope.literal, sources(lines.scope, lines.id))
    if any(isinstance(one, str) and one.startswith("--") for one in literals):
        return False  # the options of a program, which a helper runs
    functions = {scope, *(holder for holder, _ in places)}
    texts += [f"{one.qualname} {docstring_of(one)[:200]}" for one in functions if one.parent]
    if has_word(" ".join(texts), _CSV):
        return True
    is_file = re.search(r"\b(?:open|read_text)\b", texts[0]) and not _OTHER_FORMAT.search(texts[0])
    return bool(is_file) and _is_read_as_columns(scope, split)


def _origin_words(program: Program, scope: Scope, value_id: Id, depth: int = 2) -> str:
    found = sources(scope, value_id)
    others = [one for one in found if isinstance(scope.values[one], (v.Param, v.Outer, v.Attr))]
    places = [place for one in others if depth for place in _elsewhere(program, scope, one)[:4]]
    places = [place for place in places if not place[0].get(place[1], v.Defined)]
    deeper = [_origin_words(program, *place, depth - 1) for place in places[:8]]
    return " ".join([words_in(scope, found), *deeper])


def _is_read_as_columns(scope: Scope, split: Id) -> bool:
    call = scope.get(split, v.Call)
    columns = set()
    for value in scope.values[split:]:
        if (type(value) is v.Unpacked and scope.origin(value.value) == split) or (
            type(value) is v.Subscript and scope.origin(value.base) == split
        ):
            columns.add(value.index)
        elif type(value) is v.Call and scope.last_name(value.func) == "zip":
            columns.update(value.args if split in map(scope.origin, value.args) else ())
    return len(columns) > 1 and call is not None and len(call.args) == 1
