"""`setup.cfg`, and as much of `setup.py` as can be read without running it."""

import ast
import configparser
import re
from collections.abc import Iterator

from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.model import Kind, Manifest
from smellscan.facts.source import parse

_LISTS: dict[str, Kind] = {
    "install_requires": "main",
    "extras_require": "extra",
    "tests_require": "dev",
}
_OTHER_ARGUMENTS = ("name", "entry_points", "python_requires")


def read_setup_cfg(manifest: Manifest) -> None:
    """setuptools' declarative settings."""
    config = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=False)
    try:
        config.read_string(manifest.text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        manifest.refuse(f"not a valid INI file (at line {line})")
        return
    if name := config.get("metadata", "name", fallback=""):
        manifest.names.append(normalised(name))
    manifest.python = config.get("options", "python_requires", fallback="")
    for section in config.sections():
        for key, value in config.items(section):
            if section == "options.entry_points":
                for line in value.splitlines():
                    manifest.add_entry_point(line)
            elif section == "options.extras_require":
                _require_lines(manifest, section, key, value, "extra")
            elif section == "options" and (kind := _LISTS.get(key.replace("-", "_"))):
                _require_lines(manifest, section, key, value, kind)


def _require_lines(manifest: Manifest, section: str, key: str, value: str, kind: Kind) -> None:
    if value.startswith("file:"):
        for file in value.removeprefix("file:").split(","):
            manifest.include(file.strip(), kind)
        return
    offset = max(manifest.text.find(f"[{section}]"), 0)
    offset = max(manifest.text.find(key, offset), offset) + len(key)
    # On one line, a semicolon separates requirements, not a requirement from its marker.
    for item in value.splitlines() if "\n" in value else value.split(";"):
        if text := item.partition(" #")[0].strip():
            found = re.compile(rf"(?<![\w-]){re.escape(text)}(?![\w-])").search(
                manifest.text, offset
            )
            offset = found.start() if found else offset
            manifest.require(text, kind, offset)


def read_setup_py(manifest: Manifest) -> None:
    """The literal arguments of `setup`, followed through the file's own variables."""
    try:
        _SetupScript(manifest, parse(manifest.text)).read()
    except (SyntaxError, RecursionError, MemoryError):
        manifest.is_complete = False


class _SetupScript:
    def __init__(self, manifest: Manifest, tree: ast.Module) -> None:
        self._manifest = manifest
        self._nodes = list(ast.walk(tree))
        self._lines = manifest.text.split("\n")
        self._assigned: dict[str, list[ast.expr]] = {}
        for node in self._nodes:
            for target, value in _assignments(node):
                owner = target.value if isinstance(target, ast.Subscript) else target
                if isinstance(owner, ast.Name):
                    self._assigned.setdefault(owner.id, []).append(value)

    def read(self) -> None:
        for key, value in self._arguments():
            for text, node in self._strings(value, set()):
                if text is None:
                    self._manifest.is_complete &= key != "install_requires"
                elif key == "name":
                    self._manifest.names.append(normalised(text))
                elif key == "python_requires":
                    self._manifest.python = text
                elif key == "entry_points":
                    for line in text.splitlines():
                        self._manifest.add_entry_point(line if "=" in line else "")
                else:
                    for line in text.splitlines():
                        self._manifest.require(line, _LISTS[key], self._offset(node, line))

    def _arguments(self) -> Iterator[tuple[str, ast.expr]]:
        """Arguments may also be gathered in a dictionary first."""
        for node in self._nodes:
            pairs: list[tuple[object, ast.expr]] = []
            if isinstance(node, ast.Call):
                is_setup = getattr(node.func, "id", getattr(node.func, "attr", "")) == "setup"
                words = (word for word in node.keywords if is_setup or word.arg != "name")
                pairs = [(word.arg, word.value) for word in words]
            elif isinstance(node, ast.Dict):
                keys = [getattr(key, "value", None) for key in node.keys]
                pairs = [pair for pair in zip(keys, node.values, strict=True) if pair[0] != "name"]
            for key, value in pairs:
                if isinstance(key, str) and key in (*_LISTS, *_OTHER_ARGUMENTS):
                    yield key, value

    def _strings(self, node: ast.expr, seen: set[str]) -> Iterator[tuple[str | None, ast.expr]]:
        """Every string that a value may hold, and None for each part that is computed."""
        parts: list[ast.expr] = []
        if isinstance(node, ast.Constant):
            yield str(node.value or ""), node
        elif isinstance(node, ast.Name) and node.id in self._assigned:
            parts = [] if node.id in seen else self._assigned[node.id]
            seen.add(node.id)
        elif (held := _parts(node)) is not None:
            parts = held
        else:
            yield None, node
        for part in parts:
            yield from self._strings(part, seen)

    def _offset(self, node: ast.expr, text: str) -> int:
        start = sum(len(line) + 1 for line in self._lines[: node.lineno - 1])
        found = self._manifest.text.find(
            re.split(r"[^\w.-]", text.strip())[0], start + node.col_offset
        )
        return max(found, start)


def _parts(node: ast.expr) -> list[ast.expr] | None:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            return items
        case ast.JoinedStr([ast.Constant() as head, *_]) | ast.BinOp(head, ast.Mod()):
            return [head]
        case ast.Call(ast.Attribute(ast.Constant() as head, "format" | "split" | "splitlines")):
            return [head]
        case ast.BinOp(ast.Constant() as head) | ast.Starred(head):
            return [head]
        case ast.BinOp(first, ast.Add(), second) | ast.IfExp(_, first, second):
            return [first, second]
    return None


def _assignments(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign(targets, value):
            return [(target, value) for target in targets]
        case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, ast.expr() as value):
            return [(target, value)]
        case ast.Call(ast.Attribute(owner, "append" | "extend" | "insert"), [*_, value]):
            return [(owner, value)]
    return []
