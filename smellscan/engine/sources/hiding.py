"""Finds the files that a change itself takes out of the scan: as ignored, or as generated."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from smellscan.core.ignoring import matching_ignore_files
from smellscan.core.snapshot import Snapshot
from smellscan.engine.cache.records import FileRecord
from smellscan.engine.sources.generated import has_generated_name

_GENERATED = (b"linguist-generated", b"linguist-generated=true")
_HANDWRITTEN = (b"-linguist-generated", b"linguist-generated=false")


def newly_ignored(ignored: Collection[str], before: Snapshot, after: Snapshot) -> set[str]:
    """Those of the files that git ignores which only the later `.gitignore` files match."""
    if not ignored:
        return set()
    old, new = (
        matching_ignore_files(ignored, _named(side, ".gitignore")) for side in (before, after)
    )
    return set(new).difference(old)


def newly_generated(
    generated: Collection[str], before: Snapshot, records: Mapping[str, FileRecord]
) -> set[str]:
    """Those of the generated files that were not so by their name, header or attributes."""
    attributes = _named(before, ".gitattributes")
    marked, unmarked = (
        _having(state, generated, attributes) for state in (_GENERATED, _HANDWRITTEN)
    )
    return {
        path
        for path in generated
        if path not in marked
        and not has_generated_name(path)
        and (path in unmarked or not (path in records and records[path].summary.is_generated))
    }


def _having(state: Collection[bytes], paths: Collection[str], files: dict[str, bytes]) -> set[str]:
    """Before 2.40, git cannot be asked for the attributes in a commit."""
    patterns = {
        name: b"\n".join(
            (b"" if word in state else b"!") + pattern
            for pattern, *words in filter(None, map(bytes.split, data.splitlines()))
            for word in words
            if b"linguist-generated" in word and not pattern.startswith(b"#")
        )
        for name, data in files.items()
    }
    return set(matching_ignore_files(paths, patterns)) if any(patterns.values()) else set()


def _named(snapshot: Snapshot, name: str) -> dict[str, bytes]:
    contents = {}
    for path in snapshot.files():
        if path.rpartition("/")[2] == name:
            with suppress(OSError):
                contents[path] = snapshot.read(path)
    return contents
