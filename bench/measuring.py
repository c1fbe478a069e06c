"""Time and memory of other processes."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import click
import psutil

_FLOOR = """
import ast, gc, pathlib, sys
gc.disable()
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
_SAMPLE_SECONDS = 0.02


def floor_seconds(folder: Path, runs: int = 3) -> float:
    """The unit of speed: one process that only reads and parses the folder's files."""
    command = [sys.executable, "-I", "-W", "ignore", "-c", _FLOOR, str(folder)]
    return statistics.median(wall_seconds(command) for _ in range(runs))


def wall_seconds(
    command: Sequence[str],
    variables: Mapping[str, str] | None = None,
    *,
    folder: Path | None = None,
) -> float:
    """How long a command takes, from start to exit."""
    start = time.perf_counter()
    done = subprocess.run(command, env=variables, cwd=folder, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 1):
        cause = (done.stderr or done.stdout).decode(errors="replace")[-500:]
        raise click.ClickException(f"{command[0]} exited {done.returncode}: {cause}")
    return seconds


def peak_megabytes(
    command: Sequence[str],
    variables: Mapping[str, str] | None = None,
    *,
    folder: Path | None = None,
) -> float:
    """The most that a scan and its workers hold at once. Sampling slows it, so it isn't timed."""
    quiet = subprocess.DEVNULL
    peak = 0
    with subprocess.Popen(command, env=variables, cwd=folder, stdout=quiet, stderr=quiet) as scan:
        parent = psutil.Process(scan.pid)
        while scan.poll() is None:
            start = time.perf_counter()
            with suppress(psutil.Error):  # a process ended between two looks
                peak = max(peak, sum(map(_held_bytes, [parent, *parent.children(recursive=True)])))
            # A look at gigabytes is slow, and holds the scan up.
            time.sleep(max(_SAMPLE_SECONDS, 4 * (time.perf_counter() - start)))
    if scan.returncode not in (0, 1):
        raise click.ClickException(f"the scan exited {scan.returncode}")
    return peak / 1e6


def _held_bytes(process: psutil.Process) -> int:
    """On Linux, pages that forked workers share count once in the sum."""
    memory = process.memory_full_info()
    return int(getattr(memory, "pss", memory.rss))


def machine() -> str:
    """What the figures were measured on."""
    memory = psutil.virtual_memory().total / 2**30
    hardware = f"{os.cpu_count()} cores, {memory:.0f} GiB"
    return f"{platform.system()} {platform.machine()}, {hardware}, Python {sys.version.split()[0]}"
