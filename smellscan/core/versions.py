"""Which content a file has, be it the project's or an installed one."""

import os
import time
from hashlib import sha1
from typing import Protocol

from msgspec import Struct

# A file can change again within one tick of the coarsest file system clock and keep its times.
_CLOCK_TICK_NS = 2_000_000_000


class Version(Struct, frozen=True, array_like=True, gc=False):
    """One content of a file."""

    stamp: str
    digest: str  # for a file that cannot be read, "!" and the cause


class Stamped(Protocol):
    """Files of which it can often be told, without reading them, that they have not changed."""

    def stamp(self, path: str) -> str:
        """Equal stamps mean equal content. It may be the content's digest, or empty if unsure."""

    def read(self, path: str) -> bytes:
        """A file's content. Raises OSError if there is none to read."""


def content_digest(data: bytes) -> str:
    """The name that git gives this content, so that a revision's files need not be read."""
    return sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def stamp_of(path: str, now_ns: int = 0) -> str:
    """A file's size, identity and times. The change time cannot be set back by a tool.

    Another stamp does not mean other content: a new hard link alters the change time too.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    if max(status.st_mtime_ns, status.st_ctime_ns) >= (now_ns or time.time_ns()) - _CLOCK_TICK_NS:
        return ""
    return f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def version_of(files: Stamped, path: str, known: Version | None = None) -> Version:
    """Which content a file has. It is read only if its stamp does not vouch for `known`."""
    stamp = files.stamp(path)
    if stamp and known and stamp in (known.stamp, known.digest):
        return Version(stamp, known.digest)
    try:
        return Version(stamp, content_digest(files.read(path)))
    except OSError as error:
        return unreadable(error)


def unreadable(error: OSError) -> Version:
    """The version of a file that could not be read."""
    return Version("", f"!{error.strerror}")
