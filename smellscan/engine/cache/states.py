"""Saves a state as what differs from the last whole copy. An edit alters a hundredth of it."""

import os
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from smellscan.engine.cache.entries import Cache
from smellscan.engine.cache.records import State

# The bulk of a state. Their order means nothing, and a row is replaced, never changed.
_TABLES = ("libraries", "checks", "consulted", "summaries", "keys")
_MOST_PATCHED_SHARE = 0.25
_FEW_ROWS = 8


class _Saved(Struct, array_like=True):
    """A whole state, or a patch: one whose tables hold only the rows that differ."""

    edition: bytes  # of the whole copy, which another process may have replaced
    state: State
    gone: dict[str, list[Any]] = {}  # by table


class SavedState:
    """Two entries. The whole copy is sound without the patch, only older."""

    def __init__(self, cache: Cache, name: str) -> None:
        self._cache, self._name, self._patch_name = cache, name, name + "-patch"
        self._whole: _Saved | None = None

    def load(self, key: str) -> State | None:
        """The latest that is intact, if it has that `State.key`."""
        whole = self._cache.load(self._name, _Saved)
        if whole is None or whole.state.key != key:
            return None
        self._whole = whole
        patch = self._cache.load(self._patch_name, _Saved)
        if patch is None or patch.edition != whole.edition:
            return copied(whole.state)
        for name in _TABLES:
            rows = getattr(whole.state, name) | getattr(patch.state, name)
            for gone in patch.gone[name]:
                del rows[gone]
            setattr(patch.state, name, rows)
        return patch.state

    def store(self, state: State) -> None:
        """Keep a state, if the disk allows."""
        if patch := self._whole and _patch(self._whole, state):
            self._cache.store(self._patch_name, patch)
        else:
            self._whole = _Saved(os.urandom(8), copied(state))
            self._cache.store(self._name, self._whole)
            self._cache.discard(self._patch_name)


def copied(state: State) -> State:
    """One that can move on while the other stays."""
    return replace(
        state, **{name: dict(getattr(state, name)) for name in ("files", "others", *_TABLES)}
    )


def _patch(whole: _Saved, state: State) -> _Saved | None:
    """None if too much differs."""
    tables, gone = {}, {}
    for name in _TABLES:
        old, new = getattr(whole.state, name), getattr(state, name)
        tables[name] = {key: row for key, row in new.items() if old.get(key) != row}
        gone[name] = list(old.keys() - new.keys())
        if len(tables[name]) + len(gone[name]) > max(len(new) * _MOST_PATCHED_SHARE, _FEW_ROWS):
            return None
    return _Saved(whole.edition, replace(state, **tables), gone)
