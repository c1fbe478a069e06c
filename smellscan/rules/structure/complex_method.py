"""Functions with too many paths through them."""

import ast
import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.facts.comments import find_comments
from smellscan.facts.syntax import split_docstring, walk_statements
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.rules.base import FileRule, RuleOptions, SourceFile
from smellscan.rules.structure._waivers import waives_size

Function = ast.FunctionDef | ast.AsyncFunctionDef

# Radon adds at most one for each of these words, so their number bounds the complexity.
_KEYWORDS = frozenset(b"if elif else for or and while except case".split())
_PUNCTUATION = bytes.maketrans(b"()[]{}:\"'*-\\#", b" " * 13)
_LONG_METHOD_STATEMENTS = 75  # where long-method is not selected, and so has no options
_TANGLE = 4 / 3  # cognitive complexity for each branch allowed; a flat list of tests has 1 or less
_MAX_COMPLEXITY = 30
_TANGLE_PER_DECISION = 2.25  # with less, a typical test stands in no more than one other
_COMPOUND_SHARE = 0.4  # of the `if` statements; with fewer `and` and `or`, each is read at a glance
_NESTING = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.Match)
_PLAIN = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.Raise)
_LEAST_ARMS = 4
_LEAST_OPTIONS = 6
_SHOWN_STATEMENTS = 3


class Spared(Reason):
    """See the rule's page."""

    FLAT_DISPATCH = "flat-dispatch"
    COPIED_OPTIONS = "copied-options"
    MIGRATION = "migration"
    SHALLOW = "shallow"
    NOT_SHIPPED = "not-shipped"
    WAIVED = "waived"


class ComplexMethodOptions(RuleOptions, frozen=True):
    """The complexity above which a function draws a note."""

    max_complexity: Annotated[int, Meta(ge=1)] | None = None  # one that is set has no leeway


class ComplexMethod(FileRule):
    """Radon's cyclomatic complexity, and the statements that make most of it."""

    name = "complex-method"
    family = "structure"
    level = Level.NOTE
    nodes = (ast.FunctionDef, ast.AsyncFunctionDef)
    options_type = ComplexMethodOptions
    options: ComplexMethodOptions

    def visit(self, node: Function, file: SourceFile) -> Iterator[Finding | Exemption]:
        """Check one function."""
        limit = self.options.max_complexity or _MAX_COMPLEXITY
        long_method = self.selected.get("long-method")
        most = long_method.limit if long_method else _LONG_METHOD_STATEMENTS
        if not _may_reach(limit, node, file) or _size(node, most) > most:
            return
        counts = {statement: _branches(statement) for statement in node.body}
        complexity = 1 + sum(counts.values())
        if complexity <= limit:
            return
        if complexity - _dispatch_branches(node) <= limit:
            yield self.exempt(Spared.FLAT_DISPATCH, _name_location(node, file))
        elif complexity - _option_branches(node) <= limit:
            yield self.exempt(Spared.COPIED_OPTIONS, _name_location(node, file))
        elif _tangle(node) <= _TANGLE * limit:
            return
        elif role_of_folder(file.path) is Role.MIGRATION:
            yield self.exempt(Spared.MIGRATION, _name_location(node, file))
        elif self.options.max_complexity is None and (reason := _leeway(node, file)):
            yield self.exempt(reason, _name_location(node, file))
        else:
            yield self.finding(
                f"`{node.name}` has a cyclomatic complexity of {complexity}, more than {limit}",
                _name_location(node, file),
                evidence=_heaviest(counts, complexity, file),
                help="move the statements with the most branches into functions of their own",
                extent=file.location(node),
                subject=node.name,
            )


def _leeway(function: Function, file: SourceFile) -> Spared | None:
    """Why a function over the default limit is seldom worth dividing, if it is."""
    if waives_size(file.lines[function.lineno - 1 : function.body[0].lineno]):
        return Spared.WAIVED
    if role_of_folder(file.path) is not Role.SHIPPED:
        return Spared.NOT_SHIPPED
    nodes = walk_statements(function.body, into_definitions=False)
    decisions = [node for node in nodes if isinstance(node, _NESTING)]
    tests = [node.test for node in decisions if isinstance(node, ast.If)]
    is_simple = sum(isinstance(test, ast.BoolOp) for test in tests) < _COMPOUND_SHARE * len(tests)
    is_shallow = _tangle(function) < _TANGLE_PER_DECISION * len(decisions)
    return Spared.SHALLOW if is_simple and is_shallow else None


def _may_reach(limit: int, function: Function, file: SourceFile) -> bool:
    """By the words of its code. Those in strings count too, which only makes the bound looser."""
    body = split_docstring(function.body)[1] or function.body
    first = min(one.lineno for one in (body[0], *getattr(body[0], "decorator_list", ())))
    text = "\n".join(file.lines[first - 1 : function.end_lineno])
    spare = _branch_words(text) - limit
    return spare >= 0 and spare >= sum(_branch_words(note.text) for note in find_comments(text))


def _branch_words(text: str) -> int:
    words = text.encode(errors="replace").translate(_PUNCTUATION).split()
    return sum(map(_KEYWORDS.__contains__, words))


def _branches(node: ast.AST) -> int:
    """What a statement or expression adds to the complexity of its function."""
    from radon.visitors import ComplexityVisitor

    return int(ComplexityVisitor.from_ast(node, off=False, no_assert=True).complexity)


def _tangle(function: Function) -> int:
    """Cognitive complexity: a branch or loop costs one, and one more for each that it is in.

    A default or a choice within one value opens no path for the reader to follow, and is free.
    """
    total, pending = 0, [(node, 0) for node in list[ast.AST](function.body)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, Function | ast.ClassDef | ast.Assert):
            continue
        if isinstance(node, _PLAIN):
            total += sum(isinstance(part, ast.comprehension) for part in ast.walk(node))
            continue
        nests = isinstance(node, _NESTING)
        total += nests * (1 + depth) + isinstance(node, ast.BoolOp | ast.comprehension)
        rest = node.orelse if isinstance(node, ast.If) else []
        is_elif = _has_elif(node)
        total += -depth if is_elif else bool(rest)  # neither `elif` nor `else` pays for its depth
        pending += [
            (child, depth if is_elif and child is rest[0] else depth + nests)
            for child in ast.iter_child_nodes(node)
        ]
    return total


def _has_elif(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and any(
        first.col_offset == node.col_offset for first in node.orelse[:1]
    )


def _size(function: Function, most: int) -> int:
    """The statements, as long-method counts them."""
    size = 0
    for node in walk_statements(split_docstring(function.body)[1], into_definitions=False):
        size += isinstance(node, ast.stmt)
        if isinstance(node, Function) and not node.decorator_list:
            size += inner if (inner := _size(node, most)) <= most else 0
    return size


def _dispatch_branches(function: Function) -> int:
    """The branches that only pick one of several unbranched arms, by one subject."""
    arms: dict[str, int] = {}
    counts: dict[str, int] = {}
    for node in walk_statements(function.body, into_definitions=False):
        if isinstance(node, ast.Match):
            subject, tests = ast.dump(node.subject), [(1, case.body) for case in node.cases]
        elif isinstance(node, ast.If) and (subject := _subject(node.test)):
            tests = [(1 + _branches(node.test), node.body)]
        else:
            continue
        flat = [count for count, body in tests if not any(map(_branches, body))]
        arms[subject] = arms.get(subject, 0) + len(flat)
        counts[subject] = counts.get(subject, 0) + sum(flat)
    return sum(count - 1 for subject, count in counts.items() if arms[subject] >= _LEAST_ARMS)


def _option_branches(function: Function) -> int:
    """The branches that each only copy one optional value into a field or key."""
    counts = [
        1 + _branches(node.test)
        for node in walk_statements(function.body, into_definitions=False)
        if isinstance(node, ast.If) and not node.orelse and _is_copy(node.body)
    ]
    return sum(counts) - 1 if len(counts) >= _LEAST_OPTIONS else 0


def _is_copy(body: list[ast.stmt]) -> bool:
    only, places = body[0], (ast.Attribute, ast.Subscript)
    return (
        len(body) == 1
        and isinstance(only, ast.Assign)
        and isinstance(only.targets[0], places)
        and isinstance(only.value, (*places, ast.Name, ast.Constant))
    )


def _subject(test: ast.expr) -> str:
    """What a test examines, if it compares one thing with values or classes; else empty."""
    if isinstance(test, ast.BoolOp):
        subjects = {_subject(one) for one in test.values}
        return subjects.pop() if len(subjects) == 1 else ""
    if isinstance(test, ast.Compare):
        varying = [
            one for one in (test.left, *test.comparators) if not isinstance(one, ast.Constant)
        ]
        return ast.dump(varying[0]) if varying else ""
    if isinstance(test, ast.Call) and isinstance(test.func, ast.Attribute):
        return ast.dump(test.func.value) if test.func.attr.endswith("swith") else ""
    if isinstance(test, ast.Call) and isinstance(test.func, ast.Name) and test.args:
        return ast.dump(test.args[0]) if test.func.id in ("isinstance", "issubclass") else ""
    return ""


def _heaviest(counts: dict[ast.stmt, int], total: int, file: SourceFile) -> list[Evidence]:
    """The statements with the most branches, looking inside any that holds nearly all of them.

    The tail of an `elif` chain is no statement to move, so there it looks inside each arm.
    """
    weighed: list[tuple[int, ast.stmt]] = []
    pending = list(counts)
    while pending:
        node = pending.pop()
        count = counts[node] if node in counts else _branches(node)
        inner, arm = [*getattr(node, "body", ())], node
        while isinstance(arm, ast.If) and _has_elif(arm):
            arm = arm.orelse[0]
            inner += getattr(arm, "body", ())
        inner += getattr(arm, "orelse", ())
        if inner and 3 * count > 2 * total:
            pending += inner
        elif count > 1:
            weighed.append((count, node))
    top = sorted(weighed, key=lambda one: (-one[0], one[1].lineno))[:_SHOWN_STATEMENTS]
    return [
        Evidence(f"lines {node.lineno}-{node.end_lineno} add {count}", _first_line(node, file))
        for count, node in sorted(top, key=lambda one: one[1].lineno)
    ]


def _first_line(node: ast.stmt, file: SourceFile) -> Location:
    start, width = file.location(node), len(file.lines[node.lineno - 1].rstrip())
    return Location(file.path, start.line, start.column, start.line, width + 1)


def _name_location(node: Function, file: SourceFile) -> Location:
    line = file.lines[node.lineno - 1]
    keyword = re.search(r"\bdef\s+", line)
    column = keyword.end() + 1 if keyword else 1
    return Location(file.path, node.lineno, column, node.lineno, column + len(node.name))
