"""Whichever Python smellscan runs on, it scans a project and an environment of Python 3.14."""

import subprocess

from hosts import require
from support import run_smellscan, write_project

INSTALLED = """
    class Box[T = int]:
        def get(self, key: Later) -> T:
            try:
                return t"{key}"
            except KeyError, ValueError:
                raise PythonFinalizationError
    class Later: ...
"""
MAIN = """
    import ast, uuid, compression.zstd, kit
    from string.templatelib import Template
    type Pair[T] = tuple[T, T]
    def show[T](value: Later, width: T) -> Template:
        return t"{value!r:>{width}} {uuid.uuid7()}"
    class Later: ...
    import cgi
    ast.Num
    compression.zstd.compres(b"")
    kit.Box().got(1)
"""


def test_a_project_and_an_environment_of_3_14(tmp_path):
    command = [require("python3.14"), "-m", "venv", "--without-pip", tmp_path / ".venv"]
    subprocess.run(command, check=True)
    (packages,) = tmp_path.glob(".venv/?ib/**/site-packages")
    write_project(packages, {"kit.py": INSTALLED})
    write_project(tmp_path, {"main.py": MAIN})
    done = run_smellscan("--format", "concise", cwd=tmp_path)
    assert done.stdout.splitlines() == [
        "main.py:7:8: error[unknown-module]: Python 3.14 has no module `cgi`",
        "main.py:8:5: error[unknown-member]: Python 3.14 has no `ast.Num`",
        "main.py:9:18: error[unknown-member]: Python 3.14 has no `compression.zstd.compres`",
        "main.py:10:11: error[unknown-member]: kit has no `Box.got`",
    ]
