"""The classes that a handler catches, against Python itself."""

import subprocess
import sys

from support import build_program

from smellscan.dataflow.exceptions import builtin_exception, handlers, is_anticipated

ERRORS = """
    class Refused(KeyError): ...
    MISSING = (AttributeError, KeyError)
    ALL: tuple[type[Exception], ...] = (OSError,) + MISSING
    Alias = AttributeError
"""
HEAD = """\
import contextlib, errors
from contextlib import suppress as ignore
from errors import MISSING, Alias as Renamed
LOCAL = (ValueError, *MISSING)
"""
CLAUSES = [
    "KeyError", "LookupError", "MISSING", "errors.ALL", "LOCAL", "Renamed", "errors.Refused",
    "IOError", "(TypeError, errors.Alias)", "self.OWN", "tuple([*LOCAL])",
]  # fmt: skip
RAISED = ("AttributeError", "KeyError", "OSError")


def test_a_handler_takes_what_python_gives_it(tmp_path):
    source = HEAD + "class Cases:\n    OWN = errors.ALL\n"
    for number, clause in enumerate(CLAUSES):
        source += f"    def case{number}(self, error):\n"
        source += f"        try: raise error\n        except {clause}: return True\n"
    program = build_program(tmp_path, {"errors.py": ERRORS, "a.py": source})
    script = f"""
import a
for number in range({len(CLAUSES)}):
    for error in {", ".join(RAISED)}:
        try: print(getattr(a.Cases(), f"case{{number}}")(error))
        except error: print(False)
"""
    real = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    ours = [
        str(handler.takes(builtin_exception(program, name)))
        for scope in program.project.module("a.py").scopes
        for handler in handlers(program, scope)
        for name in RAISED
    ]
    assert ours == real.split()


def test_only_a_handler_that_is_meant_for_a_failure_anticipates_it(tmp_path):
    source = HEAD + "import pytest\nA = B = (B, A)\n"
    managers = {
        "ignore(*MISSING)": True,
        "contextlib.suppress(LookupError)": True,
        "pytest.raises(TypeError)": True,
        "contextlib.suppress(Exception)": False,
        "contextlib.suppress(errors.Refused, A)": False,
        "row.suppress(KeyError)": False,
    }
    for number, manager in enumerate(managers):
        source += f"def case{number}(row):\n    with {manager}: row['key']\n"
    program = build_program(tmp_path, {"errors.py": ERRORS, "a.py": source})
    cases = program.project.module("a.py").scope.children
    found = [is_anticipated(program, case, case.values[-1], "KeyError") for case in cases]
    assert found == list(managers.values())
