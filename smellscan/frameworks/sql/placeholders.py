"""A statement's placeholders, against the values that it is given."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.sinks import Sql
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sql.runs import Run
from smellscan.frameworks.sql.tokens import tokens
from smellscan.program.calls.callgraph import callees, class_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_PERCENT = regex(r"%(?:%|\((\w+)\)[sbt]|([sbt]))")  # drivers fill these in even within quotes
_BOUND = regex(r"(?<![:\w$\\]):([\w$]+)(?![:\w$])")  # as SQLAlchemy's `text` finds them
_SCALARS = frozenset(
    {
        "builtins.int",
        "builtins.float",
        "builtins.bool",
        "builtins.str",
        "datetime.date",
        "uuid.UUID",
    }
)
# Other drivers take several styles, or wrap a single value themselves.
_STRICT = frozenset({"sqlite3", "aiosqlite", "psycopg", "psycopg2"})
_RUN_TEXT = ("execute", "scalar", "scalars", "exec", "stream")


class Mismatch(Struct, frozen=True):
    """What is wrong, and what would mend it."""

    message: str
    help: str
    is_certain: bool = True


def mismatches(program: Program, run: Run, text: str) -> Iterator[Mismatch]:
    """For a text without holes."""
    scope, style = run.scope, program.knowledge.load(Sql).drivers.get(run.driver)
    call = scope.get(run.id, v.Call)
    if call and style == ":name" and scope.last_name(run.id) == "text":
        yield from _of_text_clause(program, run, text)
    elif call and style == "$1" and not run.is_wrapped:
        yield from _of_numbered(scope, call, text)
    elif run.method and style in ("?", "%s", None):
        yield from _of_cursor(program, run, text, style)


def _counted(wanted: int, given: int) -> Iterator[Mismatch]:
    if wanted != given:
        yield Mismatch(
            f"the statement has {wanted} placeholder{'s' * (wanted != 1)}, "
            f"and is given {given} value{'s' * (given != 1)}",
            "give one value for each placeholder",
        )


def _not_given(names: list[str], keys: list[object]) -> Iterator[Mismatch]:
    for name in dict.fromkeys(names) if ... not in keys else ():
        if name not in keys:
            yield Mismatch(
                f"no value is given for the placeholder `{name}`", "add it to the values"
            )


def _written(scope: Scope, value: Id) -> v.Value | None:
    """The expression that makes some values, unless a list or dict may have changed since."""
    origin = scope.origin(value)
    found = scope.get(origin, v.Value)
    if origin == value or not (
        type(found) is v.DictDisplay or getattr(found, "kind", "") == "list"
    ):
        return found
    reads = (read for read, _ in scope.every(v.Local))
    name = scope.last_name(value)
    is_shared = any(read != value and scope.last_name(read) == name for read in reads)
    return None if is_shared or scope.children else found


def _keys(program: Program, scope: Scope, display: v.DictDisplay) -> list[object]:
    return [constant(program, scope, key) for key in display.keys]


def _of_cursor(program: Program, run: Run, text: str, style: str | None) -> Iterator[Mismatch]:
    marks = [token.text for token in tokens(text) if token.kind == "placeholder"]
    percents = [found for found in _PERCENT.finditer(text) if found[0] != "%%"]
    if style is None:  # the text itself says which, if it keeps to one
        if not marks or set(marks) not in ({"?"}, {"%s"}) or run.values == NONE:
            return
        style = marks[0]
    if style == "%s":
        names, count = [found[1] for found in percents if found[1]], len(percents)
    else:
        names, count = [mark[1:] for mark in marks if mark[0] in ":@$"], marks.count("?")
    other = "?" if style == "%s" else "%s"
    if other in marks and run.values != NONE and not (count or names):
        # In a project with drivers of both styles, the type of one may stand for either.
        if run.driver in _STRICT and not _uses_style(program, other):
            message = f"`{other}` is no placeholder to {run.driver}"
            yield Mismatch(message, f"write `{style}` in its place")
        return
    given = _first_row(run)
    if run.values == NONE or (type(given) is v.Display and not given.items):
        yield from _counted(marks.count(style), 0)  # a `%` within quotes is then left alone
    elif type(given) is v.DictDisplay:
        yield from _not_given(names, _keys(program, run.scope, given))
    elif not names and (style == "%s" or count == len(marks)):
        yield from _by_position(program, run, given, count)


def _first_row(run: Run) -> v.Value | None:
    given = _written(run.scope, run.values)
    if run.method != "executemany":
        return given
    rows = given.items if type(given) is v.Display else []
    row = given.item if type(given) is v.Comprehension else rows[0] if rows else NONE
    return run.scope.get(row, v.Value)


def _by_position(
    program: Program, run: Run, given: v.Value | None, count: int
) -> Iterator[Mismatch]:
    if type(given) is v.Display:
        if not any(run.scope.each(given.items, v.Starred)):
            yield from _counted(count, len(given.items))
    elif count and run.driver in _STRICT and run.method != "executemany":
        yield from _bare(program, run)


def _uses_style(program: Program, style: str) -> bool:
    drivers = program.knowledge.load(Sql).drivers
    packages = (package for package, own in drivers.items() if own == style)
    return any(program.project.paths_with("import:" + package) for package in packages)


def _bare(program: Program, run: Run) -> Iterator[Mismatch]:
    """A string is a sequence, so one of a single character happens to work."""
    classes = class_names(program, run.scope, run.values)
    is_container = any(
        name in classes for name in ("builtins.tuple", "builtins.list", "builtins.dict")
    )
    literal = run.scope.literal(run.values)
    if classes & _SCALARS and not is_container and not (type(literal) is str and len(literal) == 1):
        value = run.scope.quote(run.values, 30)
        yield Mismatch(
            f"`{value}` is one value, and the driver takes a sequence of them",
            f"write `({value},)`, with the comma",
            is_certain="builtins.str" not in classes,
        )


def _of_numbered(scope: Scope, call: v.Call, text: str) -> Iterator[Mismatch]:
    takes_row = scope.last_name(call.func) in ("execute", "fetch", "fetchrow", "fetchval")
    if takes_row and call.args and not any(scope.each(call.args, v.Starred)):
        marks = (token.text[1:] for token in tokens(text) if token.text[0] == "$")
        highest = max((int(mark) for mark in marks if mark.isdecimal()), default=0)
        yield from _counted(highest, len(call.args) - 1)


def _of_text_clause(program: Program, run: Run, text: str) -> Iterator[Mismatch]:
    scope, hidden = run.scope, []
    for token in tokens(text):
        if (
            token.kind == "placeholder"
            and token.text[0] == ":"
            and text.startswith("::", token.end)
        ):
            hidden.append(token.text[1:])
            yield Mismatch(
                f"the cast straight after `{token.text}` hides that placeholder from {run.driver}",
                f"write `CAST({token.text} AS ...)`",
            )
    names = _BOUND.findall(text)
    for call_id, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        if method and method.name == "bindparams" and scope.origin(method.base) == run.id:
            for _, keyword in scope.each(call.keywords, v.Keyword):
                if keyword.name not in ("", *names, *hidden):
                    message = f"the statement has no placeholder `{keyword.name}` to bind"
                    yield Mismatch(message, "use the name that the text has")
        elif method and method.name in _RUN_TEXT and call.args and not call.keywords:
            if scope.origin(call.args[0]) != run.id:
                continue
            if any(site.callee.module.in_project for site in callees(program, scope, call_id)):
                continue  # it may add values of its own
            given = _written(scope, call.args[1]) if call.args[1:] else None
            if type(given) is v.DictDisplay:
                yield from _not_given(names, _keys(program, scope, given))
            elif len(call.args) == 1:
                yield from _not_given(names, [])
