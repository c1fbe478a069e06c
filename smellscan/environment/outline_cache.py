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
from smellscan.environment.disk import names_in, read_bytes
from smellscan.facts.model import FileFacts

_CHECKSUM_SIZE = 4
_decoder = msgspec.msgpack.Decoder(FileFacts)
_answer_decoder = msgspec.msgpack.Decoder(list[str])
T = TypeVar("T")


class OutlineCache:
    """An entry for each content or question. Anything wrong with one, or the disk, is a miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, digest: str, lines: range | None = None) -> FileFacts | None:
        """The outline stored for a file's content, or the facts of the function on some lines."""
        return self._load(f"{digest} {lines}", _decoder)

    def store(self, digest: str, facts: FileFacts, lines: range | None = None) -> None:
        """Keep an outline or a function's facts, if the disk allows."""
        self._store(f"{digest} {lines}", facts)

    def load_answer(self, question: str) -> list[str] | None:
        """The answer stored for a question, which names all that it rests on."""
        return self._load(question, _answer_decoder)

    def store_answer(self, question: str, answer: list[str]) -> None:
        """Keep an answer, if the disk allows."""
        self._store(question, answer)

    def _load(self, key: str, decoder: msgspec.msgpack.Decoder[T]) -> T | None:
        entry = read_bytes(self._entry(key)) or b""
        payload = entry[_CHECKSUM_SIZE:]
        if entry[:_CHECKSUM_SIZE] != _checksum(key, payload):
            return None
        try:
            return decoder.decode(payload)
        except msgspec.DecodeError:
            return None

    def _store(self, key: str, content: object) -> None:
        payload = msgspec.msgpack.encode(content)
        with suppress(OSError):
            write_entry(self._entry(key), _checksum(key, payload) + payload)

    def _entry(self, key: str) -> str:
        name = blake2b(_extractor_fingerprint() + key.encode(), digest_size=16).hexdigest()
        return os.path.join(self._folder, name)


def _checksum(key: str, payload: bytes) -> bytes:
    """Covers the key too, so a misplaced entry fails just as a damaged one does."""
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_SIZE)


@cache
def _extractor_fingerprint() -> bytes:
    folder = Path(smellscan.facts.__file__).parent
    digest = blake2b(sys.version.encode(), digest_size=16)
    for name in names_in(folder):
        digest.update(read_bytes(folder / name) or b"")
    return digest.digest()
