"""Runs code in the environment of the fixtures' libraries."""

import json
import subprocess
from pathlib import Path

from support import LIBRARIES

RUNNER = Path(__file__).with_name("run_call_cases.py")


def python(*arguments, cwd):
    interpreter = next(LIBRARIES.glob("*/python"), None) or next(LIBRARIES.glob("*/python.exe"))
    command = [interpreter, "-B", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def raising_lines(paths, cwd):
    done = python(RUNNER, *paths, cwd=cwd)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    return {Path(path): {int(line) for line in lines} for path, lines in found.items()}
