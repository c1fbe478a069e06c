"""Phrases that rules of several families share."""

from smellscan.program.store.scope import Scope


def named(scope: Scope) -> str:
    """A function or class as code; for a module, its top level."""
    return f"`{scope.qualname}`" if scope.parent else f"the top level of `{scope.name}`"
