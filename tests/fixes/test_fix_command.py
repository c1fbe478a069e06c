"""`--fix` through the command, with the real rules. The fixed code is then run."""

import subprocess
import sys

import pytest
from support import run_smellscan, write_project

HELPER = """
    def to_cents(text):
        cleaned = text.strip().lstrip("$")
        whole, _, fraction = cleaned.partition(".")
        fraction = fraction.ljust(2, "0")
        cents = int(whole) * 100
        cents += int(fraction)
        return cents
"""

# Each case: its rule, its main.py, what that prints once fixed, and code that it then holds.
UNSAFE = {
    "nearest name": (
        "unknown-member",
        """
        import json
        print(json.dumpss([1]))
        """,
        "[1]",
        "json.dumps([1])",
    ),
    "nearest imported name": (
        "unknown-member",
        """
        from money import to_cnets
        print(to_cnets("1.5"))
        """,
        "150",
        "import to_cents",
    ),
    "nearest keyword": (
        "bad-call",
        """
        from money import to_cents
        print(to_cents(txt="2"))
        """,
        "200",
        'to_cents(text="2")',
    ),
    "missing await": (
        "missing-await",
        """
        import asyncio

        async def fetch():
            return "name"

        async def main():
            print(fetch().upper())

        asyncio.run(main())
        """,
        "NAME",
        "(await fetch()).upper()",
    ),
    "unit conversion": (
        "unit-mismatch",
        """
        def wait(timeout_seconds):
            print(timeout_seconds)

        def retry(base_ms, jitter_ms):
            wait(base_ms + jitter_ms)

        retry(1000, 500)
        """,
        "1.5",
        "(base_ms + jitter_ms) / 1000",
    ),
    "parameterised query": (
        "string-built-sql",
        """
        import sqlite3
        import sys

        db = sqlite3.connect(":memory:")
        db.execute("CREATE TABLE users (name)")
        db.execute("INSERT INTO users VALUES ('ann'), ('O''Brien')")
        name = sys.argv[1]
        print(db.execute(f"SELECT rowid FROM users WHERE name = '{name}'").fetchall())
        """,
        "[(2,)]",
        "name = ?",
    ),
    "existing helper": (
        "reinvented-helper",
        """
        def bill(price, count):
            bare = price.strip().lstrip("$")
            units, _, rest = bare.partition(".")
            rest = rest.ljust(2, "0")
            amount = int(units) * 100
            amount += int(rest)
            print(amount * count)

        bill(" $1.5", 3)
        """,
        "450",
        "amount = to_cents(price)",
    ),
}


def fix(folder, *flags):
    return run_smellscan("--python", sys.executable, "--format", "concise", *flags, cwd=folder)


def run(folder):
    command = [sys.executable, "-B", "main.py", "O'Brien"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("rule", "source", "printed", "code"), UNSAFE.values(), ids=UNSAFE)
def test_unsafe_fix_gives_code_that_works(tmp_path, rule, source, printed, code):
    write_project(tmp_path, {"pyproject.toml": "", "money.py": HELPER, "main.py": source})
    main = tmp_path / "main.py"
    original = main.read_bytes()
    assert f"[{rule}]" in fix(tmp_path, "--select", rule, "--fix").stdout
    assert main.read_bytes() == original

    done = fix(tmp_path, "--select", rule, "--fix", "--unsafe-fixes")
    assert (done.returncode, done.stdout) == (0, "")
    assert "fixed 1 finding in 1 file" in done.stderr
    fixed = main.read_text()
    assert code in fixed
    assert run(tmp_path).stdout == printed + "\n"

    assert "fixed" not in fix(tmp_path, "--select", rule, "--fix", "--unsafe-fixes").stderr
    assert main.read_text() == fixed


def test_documented_rename_is_safe_and_keeps_the_files_bytes(tmp_path):
    main = tmp_path / "main.py"
    source = (
        "# coding: latin-1\nimport collections\nfrom collections import Sized\n\n"
        "print( 'é' and isinstance({}, collections.Mapping), isinstance(1, Sized) )  # é\n"
    )
    main.write_text(source, encoding="latin-1", newline="\r\n")
    assert run(tmp_path).returncode == 1
    assert fix(tmp_path, "--fix").returncode == 0
    assert run(tmp_path).stdout == "True False\n"
    expected = (
        source.replace("collections\n", "collections\nimport collections.abc\n")
        .replace("from collections ", "from collections.abc ")
        .replace(".Mapping", ".abc.Mapping")
    )
    assert main.read_bytes() == expected.replace("\n", "\r\n").encode("latin-1")


def test_only_findings_that_would_be_shown_are_fixed(tmp_path):
    line = "json.dumpss(1)"
    source = f"import json\n{line}  # smellscan: ignore[unknown-member]\n{line}\n"
    write_project(tmp_path, {"pyproject.toml": "", "main.py": source, "other.py": source})
    assert fix(tmp_path, "--unsafe-fixes", "main.py").returncode == 0
    assert (tmp_path / "main.py").read_text() == source.replace(f"{line}\n", "json.dumps(1)\n")
    assert (tmp_path / "other.py").read_text() == source
