"""Rewrites a query to bind its values, in the style of its driver."""

import re

from smellscan.core.patterns import regex
from smellscan.core.repair import Repair, Replace
from smellscan.dataflow.sinks import Sql
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import Splice
from smellscan.rules.security._taint.search import Flow
from smellscan.rules.security._taint.templates import Piece, parts_of, template_of

_STYLES = {"?": r"[=(,]\s*\?", "%s": r"[=(,]\s*%s", "$1": r"\$\d", ":name": r"[=(,]\s*:[a-z]"}
_BINDING_CALLS = {
    "?": ("execute",),
    "%s": ("execute", "raw"),
    "$1": ("execute", "fetch", "fetchrow", "fetchval"),
}
_BEFORE_VALUE = regex(r"(?i)(?:[=<>]|\b(?:i?like|limit|offset)|\bvalues\s*\((?:[^()]*,)?)\s*$")
_AFTER_VALUE = regex(r"$|[\s,);]")
_TAKES_NO_PARAMETERS = regex(r"(?i)^\s*(?!select|insert|update|delete|with|replace)\w|;\s*\S")


def placeholder_style(program: Program, flow: Flow) -> str:
    """The driver's placeholder, from its type, the query's own text or the imports; else empty."""
    drivers = program.knowledge.load(Sql).drivers
    if flow.sink.driver and flow.sink.scope.last_name(flow.sink.id) != "exec_driver_sql":
        return drivers[flow.sink.driver]
    text = flow.splice.before + flow.splice.after if flow.splice else ""
    for style, pattern in _STYLES.items():
        if re.search(pattern, text):
            return style
    index = flow.sink.scope.module.facts.index
    styles = {style for package, style in drivers.items() if "import:" + package in index}
    return styles.pop() if len(styles) == 1 else ""


def bound_form(flow: Flow, splice: Splice, style: str) -> str:
    """How to write the splice with a bound parameter."""
    scope = splice.scope
    value = scope.path(splice.piece) or "value"
    name = re.findall(r"\w+", value)[-1]
    if splice.quote:  # what else is inside the quotes, such as a wildcard, is part of the value
        head = splice.before.rpartition(splice.quote)[2]
        tail = splice.after.partition(splice.quote)[0]
        if (head or tail) and re.fullmatch(r"[\w%/.:*-]*", head + tail):
            value = 'f"' + f"{head}{{{value}}}{tail}".replace("%%", "%") + '"'
    marker = (style or "?").replace("name", name)
    lead = re.search(r"[\w.]+\s*(?:[=<>!~*]+|\s(?i:i?like))\s*(?=['\"]?%?$)", splice.before)
    clause = f"... {' '.join(lead[0].split())} {marker}" if lead else f"... {marker} ..."
    call = flow.sink.scope.last_name(flow.sink.id)
    if call == "text":
        return f'text("{clause}").bindparams({name}={value})'
    if call == "SQL":
        return f'SQL("{clause.replace(marker, "{}")}").format(Literal({value}))'
    if call == "extra":
        return f'extra(where=["{clause.replace(marker, "%s")}"], params=[{value}])'
    given = (
        value if style == "$1" else f'{{"{name}": {value}}}' if "name" in style else f"[{value}]"
    )
    is_keyword = call.startswith("read_sql") or (call == "sql" and flow.sink.driver == "duckdb")
    call = "execute" if call == "executescript" else call
    return f'{call}("{clause}", {"params=" * is_keyword}{given})'


def binding_repair(program: Program, flow: Flow, style: str) -> Repair | None:
    """Bind every piece, where the text is written in the call and each piece is a whole value."""
    splice, scope = flow.splice, flow.sink.scope
    call = scope.get(flow.sink.id, v.Call)
    if splice is None or splice.scope is not scope or call is None:
        return None
    if (
        call.args != [splice.builder]
        or call.keywords
        or not _is_written_out(scope, call, splice.builder)
    ):
        return None
    if scope.last_name(flow.sink.id) not in _BINDING_CALLS.get(style, ()):
        return None
    parts = parts_of(program, scope, splice.builder) or ()
    rewritten = _rewritten(scope, parts, style)
    if rewritten is None:
        return None
    text, values = rewritten
    given = ", ".join(values)
    if style != "$1":
        given = f"({given},)" if len(values) == 1 else f"({given})"
    line = scope.module.lines[scope.values[splice.builder].line - 1]
    literal = _literal(text, line.removesuffix(line.lstrip()))
    edit = Replace(scope.location(splice.builder), f"{literal}, {given}")
    return Repair("Pass the values as bound parameters", (edit,))


def _is_written_out(scope: Scope, call: v.Call, builder: Id) -> bool:
    """Whether the text is all here, is not converted, and has no parentheses of its own."""
    value, template, func = (
        scope.values[builder],
        template_of(scope, builder),
        scope.values[call.func],
    )
    lead = scope.source(v.Value(func.end_line, func.end_col, value.line, value.col, 0))
    is_literal = template == NONE or scope.get(template, v.Const) is not None
    is_plain = scope.last_name(builder) in ("", "format") and not any(
        type(part) is v.Formatted and (part.conversion or part.spec != NONE)
        for part in scope.values[call.func : builder]
    )
    return is_literal and is_plain and lead.strip() == "("


def _rewritten(
    scope: Scope, parts: tuple[str | Piece, ...], style: str
) -> tuple[str, list[str]] | None:
    text, closing = "", ""
    values: list[str] = []
    for part in parts:
        if isinstance(part, str):
            if not part.startswith(closing) or re.search(r"\?|\$\d|%s", part):
                return None
            literal = part.removeprefix(closing)
            if (
                values
                and text.endswith(_marker(style, len(values)))
                and not _AFTER_VALUE.match(literal)
            ):
                return None
            text, closing = text + (literal.replace("%", "%%") if style == "%s" else literal), ""
            continue
        if closing or part.path or part.is_number or scope.last_name(part.id) == "join":
            return None
        if text.endswith("'"):
            text, closing = text[:-1], "'"
        if not _BEFORE_VALUE.search(text) or text.count("'") % 2:
            return None
        values.append(scope.source(part.id))
        text += _marker(style, len(values))
    return None if closing or _TAKES_NO_PARAMETERS.search(text) else (text, values)


def _marker(style: str, number: int) -> str:
    return f"${number}" if style == "$1" else style


def _literal(text: str, indent: str) -> str:
    """Source for a string. The fixer indents later lines like the first."""
    if "\n" in text and not re.search(r'"""|\\|"$', text):
        return '"""' + text.replace("\n" + indent, "\n") + '"""'
    written = repr(text)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in text else written
