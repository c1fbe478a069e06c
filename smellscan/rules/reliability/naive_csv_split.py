"""CSV lines taken apart with `split(",")`."""

import re
from collections.abc import Iterator

from smellscan.conventions.docstrings import docstring_of
from smellscan.conventions.words import has_word, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.model import Event, Move
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.parts import ITERATED, Path
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import scopes_calling
from smellscan.rules.reliability._knowledge import Reliability
from smellscan.rules.wording import named

_OTHER_FORMAT = regex(r"\.(?!csv\b)[a-z]{2,5}\b")
_OF_A_PROGRAM = regex(r"\b(?:stdout|check_output|communicate|popen|environ|getenv)\b|(?:^| )--\w")
_CSV = frozenset({"csv"})


class Spared(Reason):
    """See the rule's page."""

    PROGRAM_OUTPUT = "program-output"


class NaiveCsvSplit(ProgramRule):
    """Traces the text that is split back to the lines of a file."""

    name = "naive-csv-split"
    family = "reliability"
    level = Level.WARNING
    preview = True
    tables = (Reliability,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each `split` at a comma. A function draws one finding."""
        for scope in scopes_calling(module, "split"):
            found = []
            for call_id, call in scope.calls():
                method = scope.get(call.func, v.Attr)
                if not (method and method.name == "split" and _is_comma(program, scope, call)):
                    continue
                lines = _lines_behind(program, scope, method.base)
                words = _origin_words(program, lines) if lines else ""
                if lines and _is_csv(scope, call_id, lines, words):
                    if _OF_A_PROGRAM.search(words):
                        yield self.exempt(Spared.PROGRAM_OUTPUT, scope.head(call_id))
                    else:
                        found.append((scope.head(call_id), lines))
            if found:
                yield self._finding(scope, [split for split, _ in found], found[-1][1])

    def _finding(self, scope: Scope, splits: list[Location], lines: Source) -> Finding:
        passes = [step for step in lines.steps if step.event is not Event.ASSIGNED]
        return self.finding(
            f'{named(scope)} parses CSV lines with `split(",")`, so a quoted field that holds a '
            "comma shifts every later column",
            splits[-1],
            evidence=[
                Evidence("the lines come from here", lines.scope.head(lines.id)),
                *(Evidence("they are passed on", step.scope.head(step.id)) for step in passes),
                *(Evidence("another line is split here", split) for split in splits[:-1]),
            ],
            help="read the rows with `csv.reader` or `csv.DictReader`",
            subject=scope.qualname,
        )


class _LineFlows(Flows):
    """A line stays one when it is trimmed, and a file is a sequence of them."""

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        if any(kind == "item" and isinstance(key, str) for kind, key in path) or len(path) > 2:
            return ()  # a field of a record, which is not worth following
        entered = scope.get(value_id, v.Entered)
        return (
            (Move(scope, entered.manager, path),)
            if entered
            else super().moves(scope, value_id, path)
        )

    def library_call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        name, method = scope.last_name(call_id), scope.get(call.func, v.Attr)
        if method and name in self.program.knowledge.load(Reliability).line_trimmers:
            yield Move(scope, method.base, path)
        elif method and name == "readline":
            yield Move(scope, method.base, (ITERATED, *path))
        elif name in ("islice", "tqdm"):
            yield Move(scope, scope.argument(call, 0), path)
        else:
            yield from super().library_call(scope, call_id, call, path)


class _Ingredients(Flows):
    """All that a text is made from, such as the name of its file."""

    def operation(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        yield from (Move(scope, source) for source in sources(scope, value_id))

    def library_call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        return self.operation(scope, call_id, path)


def _is_comma(program: Program, scope: Scope, call: v.Call) -> bool:
    separator = scope.origin(scope.argument(call, 0, "sep"))
    if scope.get(separator, v.Param):
        scope, separator = scope.outer, scope.header.parameters[separator].default
    return constant(program, scope, separator) in (",", b",")


def _lines_behind(program: Program, scope: Scope, text: Id) -> Source | None:
    """If a value is one whole line of some text, where the lines are made."""
    makers = program.knowledge.load(Reliability).line_sources
    for source in origins(_LineFlows(program), scope, text, into_callers=True).sources:
        holder, value = source.scope, source.scope.values[source.id]
        if type(value) is v.Call and len(source.path) == 1 and not holder.module.is_test:
            name, separator = holder.last_name(source.id), holder.literal(holder.argument(value, 0))
            if name in makers or (name == "split" and separator in ("\n", "\r\n")):
                return source
        is_line = type(value) is v.Param and not source.path and "line" in words_of(value.name)
        if is_line and has_word(f"{holder.name} {words_in(holder, [source.id])}", _CSV):
            return source
    return None


def _origin_words(program: Program, lines: Source) -> str:
    route = origins(_Ingredients(program), lines.scope, lines.id, into_callers=True).route
    return " ".join(
        words_in(move.scope, [move.id]) for move in route if not move.scope.module.is_test
    )


def _is_csv(scope: Scope, split: Id, lines: Source, words: str) -> bool:
    """Whether something names the format, or else a file's lines are read as columns."""
    functions = {scope, lines.scope, *(step.scope for step in lines.steps)}
    texts = [f"{each.qualname} {docstring_of(each)[:200]}" for each in functions]
    if has_word(" ".join([words, *texts]), _CSV):
        return True
    is_file = re.search(r"\b(?:open|read_text)\b", words) and not _OTHER_FORMAT.search(words)
    return bool(is_file) and _is_read_as_columns(scope, split)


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
