"""Facts of library files and answers about them, on disk and shared between projects."""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import msgspec

import smellscan.facts
from smellscan.core.atomic import write_entry
from smellscan.environment.disk import Stamp, names_in, read_bytes
from smellscan.facts.model import FileFacts

_CHECKSUM_SIZE = 4
_decoder = msgspec.msgpack.Decoder(FileFacts)
_answer_decoder = msgspec.msgpack.Decoder(list[str])
T = TypeVar("T")


class OutlineCache:
    """An entry for each path or question. Anything wrong with one, or with the disk, is a miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, path: Path, stamp: Stamp) -> FileFacts | None:
        """The outline stored for a file, unless the file has changed since."""
        return self._load(os.fsencode(path), stamp, _decoder)

    def store(self, path: Path, stamp: Stamp, facts: FileFacts) -> None:
        """Keep an outline, if the disk allows."""
        self._store(os.fsencode(path), stamp, facts)

    def load_function(self, path: Path, stamp: Stamp, lines: range) -> FileFacts | None:
        """The facts stored for the function on some lines of a file."""
        return self._load(_function_key(path, lines), stamp, _decoder)

    def store_function(self, path: Path, stamp: Stamp, lines: range, facts: FileFacts) -> None:
        """Keep a function's facts, if the disk allows."""
        self._store(_function_key(path, lines), stamp, facts)

    def load_answer(self, question: str, stamp: Stamp) -> list[str] | None:
        """The answer stored for a question about a file, unless the file has changed since."""
        return self._load(question.encode(), stamp, _answer_decoder)

    def store_answer(self, question: str, stamp: Stamp, answer: list[str]) -> None:
        """Keep an answer, if the disk allows."""
        self._store(question.encode(), stamp, answer)

    def _load(self, key: bytes, stamp: Stamp, decoder: msgspec.msgpack.Decoder[T]) -> T | None:
        entry = read_bytes(self._entry(key)) or b""
        payload = entry[_CHECKSUM_SIZE:]
        if entry[:_CHECKSUM_SIZE] != _checksum(stamp, payload):
            return None
        try:
            return decoder.decode(payload)
        except msgspec.DecodeError:
            return None

    def _store(self, key: bytes, stamp: Stamp, content: object) -> None:
        payload = msgspec.msgpack.encode(content)
        with suppress(OSError):
            write_entry(self._entry(key), _checksum(stamp, payload) + payload)

    def _entry(self, key: bytes) -> str:
        name = blake2b(_extractor_fingerprint() + key, digest_size=16).hexdigest()
        return os.path.join(self._folder, name)


def _function_key(path: Path, lines: range) -> bytes:
    return b"%b\0%d %d" % (os.fsencode(path), lines.start, lines.stop)


def _checksum(stamp: Stamp, payload: bytes) -> bytes:
    """Covers the stamp too, so a stale entry fails just as a damaged one does."""
    return zlib.crc32(payload, zlib.crc32(repr(stamp).encode())).to_bytes(_CHECKSUM_SIZE)


@cache
def _extractor_fingerprint() -> bytes:
    folder = Path(smellscan.facts.__file__).parent
    digest = blake2b(sys.version.encode(), digest_size=16)
    for name in names_in(folder):
        digest.update(read_bytes(folder / name) or b"")
    return digest.digest()
