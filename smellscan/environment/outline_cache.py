"""The outlines of library files, kept on disk and shared between projects."""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import msgspec

import smellscan.facts
from smellscan.core.atomic import write_atomically
from smellscan.environment.disk import Stamp, names_in, read_bytes
from smellscan.facts.model import FileFacts

_CHECKSUM_SIZE = 4
_decoder = msgspec.msgpack.Decoder(FileFacts)


class OutlineCache:
    """One entry for each path. Anything wrong with an entry, or with the disk, is a miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, path: Path, stamp: Stamp) -> FileFacts | None:
        """The outline stored for a file, unless the file has changed since."""
        entry = read_bytes(self._entry(path)) or b""
        payload = entry[_CHECKSUM_SIZE:]
        if entry[:_CHECKSUM_SIZE] != _checksum(stamp, payload):
            return None
        try:
            return _decoder.decode(payload)
        except msgspec.DecodeError:
            return None

    def store(self, path: Path, stamp: Stamp, facts: FileFacts) -> None:
        """Keep an outline, if the disk allows."""
        payload = msgspec.msgpack.encode(facts)
        with suppress(OSError):
            write_atomically(self._entry(path), _checksum(stamp, payload) + payload)

    def _entry(self, path: Path) -> Path:
        key = blake2b(_extractor_fingerprint() + os.fsencode(path), digest_size=16)
        return self._folder / key.hexdigest()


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
