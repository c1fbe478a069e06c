"""Phrases that rules of several families share."""

from collections.abc import Iterable

from smellscan.program.store.scope import Scope

MAX_LISTED = 14


def named(scope: Scope) -> str:
    """A function or class as code; for a module, its top level."""
    if scope.parent:
        return f"`{scope.qualname}`"
    return "the notebook" if scope.module.is_notebook else f"the top level of `{scope.name}`"


def listed(names: Iterable[str], word: str = "and") -> str:
    """`a`, `b` and `c`; a long list is cut short."""
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    if len(quoted) > MAX_LISTED:
        return f"{', '.join(quoted[:MAX_LISTED])} {word} {len(quoted) - MAX_LISTED} more"
    return f" {word} ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))


def asked(candidates: Iterable[str]) -> str:
    """The help that offers some names; empty if there are none."""
    names = listed(candidates, "or")
    return f"did you mean {names}?" if names else ""
