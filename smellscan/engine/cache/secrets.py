"""Remembers where the credentials in a text are. Each report masks much the same as the last."""

from hashlib import sha1
from itertools import islice
from pathlib import Path

from smellscan.core.lazy import lazy
from smellscan.core.secrets import Spans, spans_in
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.cache.versions import facts_version

_SPARE = 5_000  # texts that are kept though the latest report did not show them


class SecretSpans:
    """For one project. It holds digests and offsets, never the text."""

    def __init__(self, cache: Cache, root: Path) -> None:
        self._cache, self._root = cache, root
        self._used: dict[bytes, Spans] = {}
        self._has_grown = False

    def find(self, text: str) -> Spans:
        """`spans_in`, worked out once for each text."""
        digest = sha1(text.encode(errors="surrogatepass"), usedforsecurity=False).digest()
        spans = self._known.get(digest)
        if spans is None:
            spans = self._known[digest] = spans_in(text)
            self._has_grown = True
        self._used[digest] = spans
        return spans

    def forget_unused(self) -> None:
        """Call between reports, to bound what is kept."""
        if self._has_grown:
            spare = (entry for entry in self._known.items() if entry[0] not in self._used)
            self._known = self._used | dict(islice(spare, _SPARE))
        self._used = {}

    def save(self) -> None:
        """Keep them for the next process, once a report has been made."""
        if self._has_grown:
            self.forget_unused()
            self._cache.store(self._name, self._known)
            self._has_grown = False

    @lazy
    def _name(self) -> str:
        return key_of("secrets", facts_version(), self._root)

    @lazy
    def _known(self) -> dict[bytes, Spans]:
        return self._cache.load(self._name, dict[bytes, Spans]) or {}
