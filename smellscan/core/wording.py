"""Phrases that every layer needs."""

from collections.abc import Mapping


def counted(count: int, noun: str) -> str:
    """`1 file`, `2,000 files`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def by_reason(counts: Mapping[str, int]) -> str:
    """`2 excluded, 1,200 generated`."""
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
