"""Writes reports and notices, whatever is at the other end."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from smellscan.cli.output_guard import check_output
from smellscan.core.errors import UsageError
from smellscan.report.inert import inert


def notify(notice: str) -> None:
    """One notice on standard error."""
    write_aside(f"smellscan: {inert(notice)}\n")


def write_aside(text: str) -> None:
    """Text on standard error. If that is closed or full, there is nowhere left to say so."""
    with suppress(OSError):
        _write(sys.stderr, text)


def write_report(text: str | bytes, output: Path | None = None, *, utf8: bool = False) -> None:
    """A report to a file, in UTF-8, or to standard output, in its own encoding unless `utf8`."""
    try:
        if output is None:
            _write(sys.stdout, text, "utf-8" if utf8 else None)
        else:
            check_output(output, Path.cwd())
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_bytes(_encoded(text, "utf-8"))
    except OSError as error:
        is_closed = sys.platform == "win32" and output is None and error.errno == errno.EINVAL
        if is_closed or isinstance(error, BrokenPipeError):
            return  # `| head` has read all that it wants
        raise UsageError(f"cannot write {output or 'the report'}: {error.strerror}") from None


def is_terminal(stream: TextIO | None) -> bool:
    """Whether a person is watching, on a terminal that understands escape sequences."""
    is_watched = stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
    if is_watched and sys.platform == "win32":
        from rich.console import detect_legacy_windows

        return not detect_legacy_windows()
    return is_watched


def wants_colour() -> bool:
    """Whether to colour standard output."""
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "") not in ("", "0") or is_terminal(sys.stdout)


def _encoded(text: str | bytes, encoding: str) -> bytes:
    return text if isinstance(text, bytes) else text.encode(encoding, "backslashreplace")


def _write(stream: TextIO | None, text: str | bytes, encoding: str | None = None) -> None:
    if stream is None:  # the process was started without it
        return
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        encoding = "utf-8"  # what reads a pipe there expects that, not Python's code page
    try:
        stream.buffer.write(_encoded(text, encoding or stream.encoding))
        stream.flush()
    except OSError:
        # Or the interpreter would try the same bytes again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
