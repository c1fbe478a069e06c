"""Keys by which the scopes of a file can be found without decoding them.

| Key | The scope |
|---|---|
| `call:NAME` | calls something spelled `NAME` or `x.NAME` |
| `use:NAME` | reads `x.NAME`, or a name from outside the scope, other than to call it |
| `value:NAME` | the same, but not just as a plain name in an annotation, which hands nothing on |
| `use:*` | calls `getattr` with a name that is not a literal |
| `store:NAME` | assigns `x.NAME` |
| `store:*` | may assign attributes whose names are computed |
| `global:NAME` | assigns a `global` or `nonlocal` name |
| `global:*` | may assign module names that are computed |
| `def:NAME` | is a function or class of that name |
| `async:*` | is an `async def` |
| `base:NAME` | is a class with a base spelled `NAME` or `x.NAME` |
| `base:*` | is a class with any base |
| `import:NAME` | imports a name, or a module with `NAME` among its dotted parts |
| `module:NAME` | imports from the module of this whole dotted name |
| `relative:..NAME` | the same, for a name that is written with leading dots |
| `alias:NAME` | gives `NAME` another name, by `import ... as` or `other = NAME` |
| `import:*` | imports anything |
| `text:NAME` | holds a string literal that is an identifier, or a dotted path that ends so |
| `sql:*` | holds a string literal that begins as a SQL query does |
| `ddl:*` | holds a string literal that may create, alter or drop a table or a view |

A file that could not be parsed has the one key `unparsed:*`, and no scope under it.

In an outline, only the keys for stores, globals, definitions and bases are kept, and `warns:*`
marks a function that may warn of a deprecation.
"""

import ast
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import Body, Within
from smellscan.facts.syntax import assignment_targets, walk_statements

QUERY = regex(
    r"(?is)(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+(?:select\s|(?:insert|replace)\s+(?:\w+\s+){0,2}into\s"
    r"|update\s+(?:\S+\s+){1,3}set\s|delete\s+from\s|with\s.{1,200}?\sas\s*\("
    r"|create\s+(?:unique\s+)?index\s)"
)
DDL = regex(
    r"(?i)\b(create|alter|drop|rename)\s+(?:or\s+replace\s+)?(?:(?:global|local|temp|temporary"
    r"|unlogged|virtual|foreign|external|materialized|recursive)\s+)*(table|view)\s"
)
_DYNAMIC_KEYS = {
    "setattr": "store:*",
    "__setattr__": "store:*",
    "__dict__": "store:*",
    "vars": "store:*",
    "globals": "global:*",
    "locals": "global:*",
    "exec": "global:*",
    "modules": "global:*",
}
_DYNAMIC_SPELLINGS = {
    "store:*": ("setattr(", "__setattr__", "__dict__", "vars("),
    "global:*": ("globals()", "exec(", "sys.modules"),
    "warns:*": ("DeprecationWarning", "DeprecatedSince"),
}


def body_keys(body: Body, *, outline: bool) -> set[str]:
    """The keys of one scope, but for those that come from its header."""
    values: list[Any] = body.values
    keys = {"global:" + name for name in body.outer_writes}
    for store in body.stores:
        target = values[store.target]
        if type(target) is v.Attr:
            keys.add("store:" + target.name)
    callees = {values[call].func for call in body.calls}
    stored = {store.target for store in body.stores}
    called: set[str] = set()
    used: set[str] = set()
    hinted: set[str] = set()
    texts: set[str] = set()
    hints, bases = ((), ()) if outline else _plain_annotations(body)
    has_definitions = bool(body.definitions or body.imports)
    for number, value in enumerate(values):
        kind = type(value)
        if kind is v.Local:
            if number in callees:
                called.add(value.name)
            elif has_definitions and _names_definition(values, value):
                used.add(value.name)
        elif kind is v.Const:
            if type(value.value) is str:
                texts.add(value.value)
        elif (kind is v.Attr or kind is v.Outer) and number not in stored:
            is_hint = value.context in hints and kind is v.Outer and number not in bases
            (called if number in callees else hinted if is_hint else used).add(value.name)
    keys.update(map(_DYNAMIC_KEYS.__getitem__, _DYNAMIC_KEYS.keys() & (called | used | hinted)))
    if not outline:
        keys.update(["call:" + name for name in called])
        keys.update(["use:" + name for name in used | hinted])
        keys.update(["value:" + name for name in used])
        if "getattr" in called and _reads_computed_name(body):
            keys.add("use:*")
        keys.update(_text_keys(texts))
        keys.update(_import_keys(body))
        keys.update(_alias_keys(body))
    return keys


def header_keys(body: Body) -> Iterator[tuple[str, int]]:
    """The keys of the scopes that `body` defines, each with the scope's number."""
    for definition in body.definitions:
        if definition.kind != "lambda":
            yield "def:" + definition.name, definition.scope
        if definition.is_async:
            yield "async:*", definition.scope
        for base_id in definition.bases:
            base = body.values[base_id]
            while isinstance(base, (v.Subscript, v.Call)):
                base = body.values[base.base if type(base) is v.Subscript else base.func]
            if isinstance(base, (v.Local, v.Outer, v.Attr)):
                yield "base:" + base.name, definition.scope
        if definition.bases:
            yield "base:*", definition.scope


def spelled_keys(text: str) -> list[tuple[int, str]]:
    """The line of each spelling that gives a key to a function which an outline leaves out."""
    found = []
    for key, spellings in _DYNAMIC_SPELLINGS.items():
        for spelling in spellings:
            line = 1
            for before in text.split(spelling)[:-1]:
                line += before.count("\n")
                found.append((line, key))
    return sorted(found)


def skipped_keys(
    node: ast.FunctionDef | ast.AsyncFunctionDef, spelled: Sequence[tuple[int, str]]
) -> set[str]:
    """The keys of such a function, given its file's `spelled_keys`."""
    keys: set[str] = set()
    for line, key in spelled[bisect_left(spelled, (node.lineno,)) :] if spelled else ():
        if line > (node.end_lineno or 0):
            break
        keys.add(key)
    is_hollow = len(node.body) == 1 and type(node.body[0]) is ast.Expr
    for statement in () if is_hollow else walk_statements(node.body, into_definitions=True):
        if isinstance(statement, ast.Global):
            keys.update("global:" + name for name in statement.names)
        for target in assignment_targets(statement):
            if isinstance(target, ast.Attribute):
                keys.add("store:" + target.attr)
    return keys


def _plain_annotations(body: Body) -> tuple[set[int], set[v.Id]]:
    """The contexts of the annotations that call nothing, and the values that are read from."""
    values: list[Any] = body.values
    found = {at for at, context in enumerate(body.contexts) if context.kind is Within.ANNOTATION}
    if not found:
        return found, set()
    found.difference_update([values[call].context for call in body.calls])
    return found, {values[read].base for read in body.reads}


def _names_definition(values: Sequence[v.AnyValue], read: v.Local) -> bool:
    binding = values[read.value]
    return type(binding) is v.Bound and type(values[binding.value]) in (v.Defined, v.Imported)


def _reads_computed_name(body: Body) -> bool:
    values: list[Any] = body.values
    return any(
        getattr(values[call.func], "name", "") == "getattr" and type(values[name]) is not v.Const
        for call in map(values.__getitem__, body.calls)
        for name in call.args[1:2]
    )


def _text_keys(texts: set[str]) -> Iterator[str]:
    for text in texts:
        if text.isidentifier():
            yield "text:" + text
        elif " " not in text and text.replace(".", "_").replace(":", "_").isidentifier():
            yield "text:" + text.rpartition(":")[2].rpartition(".")[2]
        else:
            if QUERY.match(text):
                yield "sql:*"
            lowered = text.lower()
            if ("table" in lowered or "view" in lowered) and DDL.search(text):
                yield "ddl:*"


def _import_keys(body: Body) -> Iterator[str]:
    for number in body.imports:
        yield "import:*"
        value = body.values[number]
        if type(value) is v.Imported:
            yield from ["import:" + part for part in (*value.module.split("."), value.name) if part]
            yield ("relative:" + "." * value.level if value.level else "module:") + value.module


def _alias_keys(body: Body) -> Iterator[str]:
    values = body.values
    is_function = bool(values) and type(values[0]) is v.Param
    for alias, bindings in body.bindings.items():
        for binding in bindings:
            bound = values[binding]
            if type(bound) is not v.Bound or bound.value == v.NONE:
                continue
            original = values[bound.value]
            # In a function, `x = y.x` and `x = y` nearly always copy data.
            kinds = (v.Imported, v.Outer) if is_function else (v.Imported, v.Outer, v.Local, v.Attr)
            name = getattr(original, "name", "") if type(original) in kinds else ""
            if name not in ("", alias):
                yield "alias:" + name
