"""Phrases that the rules of this family share."""

from collections.abc import Iterable


def listed(items: Iterable[str], limit: int = 0) -> str:
    """Items in a sentence, with a count in place of those past the limit, if there is one."""
    words = list(items)
    if limit and len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[str], limit: int = 0) -> str:
    """`listed`, with each name as code."""
    return listed((f"`{name}`" for name in names), limit)
