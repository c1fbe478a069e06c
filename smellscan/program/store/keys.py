"""Which files have each index key. Kept between scans, it spares loading most files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from zlib import crc32

import msgspec
from msgspec import Struct

from smellscan.facts.model import FileFacts
from smellscan.facts.shapes import probes_for

MODULE_KEYS = "module:"  # as a key, it stands for the set of all such keys
_BUCKETS = 2039
_FILES = -1  # the place of the list of files among the encoded buckets
_Bucket = dict[str, list[int]]
_decode_bucket = msgspec.msgpack.Decoder(_Bucket).decode


class _Files(Struct, array_like=True):
    paths: list[str] = []  # a file is known by its place here
    shapes: list[bytes] = []


class KeyIndex:
    """A hash table whose buckets stay encoded until they are needed."""

    def __init__(self, encoded: Mapping[int, bytes] | None = None) -> None:
        self._encoded = encoded or {}
        self._stored = msgspec.msgpack.decode(encoded[_FILES], type=_Files) if encoded else _Files()
        self._numbers = {path: number for number, path in enumerate(self._stored.paths)}
        self._buckets: dict[int, _Bucket] = {}
        self._found: dict[str, Sequence[str]] = {}

    @classmethod
    def of(cls, files: Mapping[str, FileFacts]) -> "KeyIndex":
        """Index a whole project."""
        index = cls()
        holders: _Bucket = {}
        for path, facts in files.items():
            number = index._number(path, facts)
            for key in facts.index:
                holders.setdefault(key, []).append(number)
        for key, numbers in holders.items():
            index._bucket(key)[key] = numbers
        return index

    def encoded(self) -> dict[int, bytes]:
        """What makes it again, in parts of which an edit alters few."""
        opened = {_FILES: self._stored, **self._buckets}
        return {**self._encoded, **{at: msgspec.msgpack.encode(one) for at, one in opened.items()}}

    def paths(self, key: str) -> Sequence[str]:
        """The files that have a key, sorted."""
        found = self._found.get(key)
        if found is None:
            numbers = self._bucket(key).get(key, ())
            found = self._found[key] = sorted(map(self._stored.paths.__getitem__, numbers))
        return found

    def count(self, key: str) -> int:
        """How many files have a key."""
        return len(self._bucket(key).get(key, ()))

    def modules(self) -> list[str]:
        """The dotted names in the `module:` keys, sorted."""
        keys = (key for key in self._bucket(MODULE_KEYS) if key.startswith(MODULE_KEYS))
        return sorted(key.removeprefix(MODULE_KEYS) for key in keys)

    def put(self, path: str, facts: FileFacts | None, toggled: Collection[str]) -> None:
        """Take in a file's new facts or its removal, by which some keys come or go."""
        number = self._number(path, facts)
        for key in toggled:
            bucket = self._bucket(key)
            if numbers := sorted({number}.symmetric_difference(bucket.pop(key, ()))):
                bucket[key] = numbers
            self._found.pop(key, None)

    def concerned(self, copy_keys: Collection[str]) -> Iterator[str]:
        """The files whose copies may change when some `COPY_KEYS` come to a file or leave it."""
        for key in copy_keys:
            yield from self.paths(key)
        for probe in probes_for(copy_keys):
            files = zip(self._stored.paths, self._stored.shapes, strict=True)
            yield from (path for path, shapes in files if probe in shapes)

    def _number(self, path: str, facts: FileFacts | None) -> int:
        stored = self._stored
        number = self._numbers.setdefault(path, len(stored.paths))
        stored.paths[number : number + 1] = [path]
        stored.shapes[number : number + 1] = [facts.shapes if facts else b""]
        return number

    def _bucket(self, key: str) -> _Bucket:
        name = MODULE_KEYS if key.startswith(MODULE_KEYS) else key
        place = crc32(name.encode(errors="replace")) % _BUCKETS
        bucket = self._buckets.get(place)
        if bucket is None:
            encoded = self._encoded.get(place)
            bucket = self._buckets[place] = _decode_bucket(encoded) if encoded else {}
        return bucket
