"""`--fix` leaves the fallbacks for an older library alone, so they still run with that library."""

import os
import subprocess
import sys

from support import make_environment, run_smellscan, site_packages, write_project

COMPAT = """
    import numpy as np
    FLAG = hasattr(np, "trapezoid")
    def predicate():
        return int(np.__version__.split(".")[0]) >= 2
"""
FALLBACKS = """
    import numpy as np
    from compat import FLAG, predicate
    chosen = getattr(np, "trapezoid", None)
    if chosen is None:
        chosen = np.trapz
    print(chosen([1]))
    print(np.trapezoid([1]) if FLAG else np.trapz([1]))
    print(np.trapezoid([1]) if predicate() else np.trapz([1]))
    print(np.trapezoid([1]) if "trapezoid" in dir(np) else np.trapz([1]))
"""


def environment_with_numpy(folder, version, function):
    files = {
        "numpy/__init__.py": f"__version__ = {version!r}\ndef {function}(y): return {version!r}\n",
        f"numpy-{version}.dist-info/METADATA": f"Name: numpy\nVersion: {version}\n",
        f"numpy-{version}.dist-info/RECORD": "numpy/__init__.py,,\n",
    }
    return make_environment(folder, files)


def test_fallbacks_are_kept_and_a_plain_use_is_fixed(tmp_path):
    new = environment_with_numpy(tmp_path / "new", "2.4.0", "trapezoid")
    old = environment_with_numpy(tmp_path / "old", "1.26.4", "trapz")
    files = {"compat.py": COMPAT, "main.py": FALLBACKS, "plain.py": "import numpy\nnumpy.trapz\n"}
    project = write_project(tmp_path / "project", files)
    before = (project / "main.py").read_text()

    result = run_smellscan(".", "--fix", "--select", "unknown-member", "--python", new, cwd=project)

    assert result.returncode == 0, result.stdout + result.stderr
    assert "numpy.trapezoid" in (project / "plain.py").read_text()
    assert (project / "main.py").read_text() == before
    command = [sys.executable, "main.py"]
    run = subprocess.run(
        command,
        cwd=project,
        env={**os.environ, "PYTHONPATH": str(site_packages(old))},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.split() == ["1.26.4"] * 4


def test_a_rename_is_not_safe_where_the_replacement_is_named_too(tmp_path):
    new = environment_with_numpy(tmp_path / "new", "2.4.0", "trapezoid")
    kept = {
        "in_code.py": "import numpy as np\nWAYS = [lambda: np.trapezoid, lambda: np.trapz]\n",
        "in_text.py": "import numpy as np\nNEW = 'trapezoid'\nold = lambda: np.trapz\n",
        "imported.py": "def new():\n    from numpy import trapezoid\nfrom numpy import trapz\n",
    }
    other = "import numpy as np\ndef area(shape):\n    return shape.trapezoid, np.trapz\n"
    project = write_project(tmp_path / "project", {**kept, "other_owner.py": other})

    result = run_smellscan(".", "--fix", "--select", "unknown-member", "--python", new, cwd=project)

    assert result.returncode == 1, result.stdout + result.stderr
    assert {name: (project / name).read_text() for name in kept} == kept
    assert "np.trapezoid" in (project / "other_owner.py").read_text()
