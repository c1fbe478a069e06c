"""Parses TOML and YAML, and looks into documents of any shape. The parsers are imported late."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from smellscan.environment.manifests.model import decoded

if TYPE_CHECKING:
    from yaml import Node

_DEEPEST = 100  # libyaml's composer recurses on the native stack, unwatched


class DamagedError(Exception):
    """The cause, as it follows a file's name in a message."""


def parse_toml(text: str) -> dict[str, Any]:
    """TOML 1.0 or 1.1."""
    import tomli

    try:
        return tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"not valid TOML: {error}") from None


def toml_if_sound(data: bytes | None) -> dict[str, Any]:
    """A file's content, or nothing if it is missing or damaged."""
    try:
        return parse_toml(decoded(data)) if data else {}
    except DamagedError:
        return {}


def value_at(value: Any, *keys: str) -> Any:
    """What nested tables hold under some keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def parse_yaml(text: str) -> Node | None:
    """As nodes, which keep their places. No tag builds an object, and no alias is expanded."""
    import yaml

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    depth = 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise DamagedError("nested too deeply")
        document: Node | None = yaml.compose(text, loader)
    except yaml.MarkedYAMLError as error:
        place = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise DamagedError(f"not valid YAML: {cause}{place}") from None
    except yaml.YAMLError as error:
        raise DamagedError(f"not valid YAML: {str(error).splitlines()[0]}") from None
    return document


def node_at(node: Node | None, key: str) -> Node | None:
    """What a mapping holds under a key."""
    pairs = node.value if node and _is(node, "mapping") else ()
    return next((value for name, value in reversed(pairs) if name.value == key), None)


def items_of(node: Node | None) -> list[Node]:
    """The items of a sequence."""
    return list(node.value) if node and _is(node, "sequence") else []


def text_of(node: Node | None) -> str:
    """The text of a scalar."""
    return str(node.value) if node and _is(node, "scalar") else ""


def _is(node: Node, kind: str) -> bool:
    return bool(getattr(node, "id", "") == kind)
