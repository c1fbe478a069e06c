"""Files as people save them draw the same findings on the same lines."""

import re

import pytest
from support import REPOSITORY, read_project, scan_project, write_project

DEMO = {path: data.decode() for path, data in read_project(REPOSITORY / "fixtures/demo").items()}
DEMO["shop/extra.py"] = 'import os\nos.listdir("é"); os.nope()\nA = 1  # smellscan: ignore[nope]\n'
SAVERS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "latin-1": lambda text: text.replace("# header", "# coding: latin-1").encode("latin-1"),
    "tabs": lambda text: re.sub(r"(?m)^(    )+", lambda m: "\t" * (len(m[0]) // 4), text).encode(),
    "form feeds": lambda text: text.replace("\n\n", "\n\f\n").encode(),
    "separators": lambda text: text.replace("# header", "# \u2028\x85\x1c\v").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}


def scan_saved(folder, save):
    files = {path: save("# header\n" + text) for path, text in DEMO.items() if path.endswith(".py")}
    return scan_project(write_project(folder, DEMO | files), settings={"preview": True})


def summary(result, *, columns):
    return [
        (one.location if columns else str(one.location), one.rule, one.fingerprint)
        for one in result.findings
    ]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    result = scan_saved(tmp_path_factory.mktemp("plain"), str.encode)
    assert result.findings
    return result


@pytest.mark.parametrize("form", SAVERS)
def test_the_way_a_file_is_saved_changes_nothing(plain, tmp_path, form):
    result, columns = scan_saved(tmp_path / "a földer", SAVERS[form]), form != "tabs"
    assert summary(result, columns=columns) == summary(plain, columns=columns)
    assert result.line_counts == plain.line_counts


def test_names_with_spaces_and_accents(tmp_path):
    result = scan_project(write_project(tmp_path, {"my tools/prüfung 1.py": "#\n("}), ["meta"])
    assert [str(one.location) for one in result.findings] == ["my tools/prüfung 1.py:2"]


@pytest.mark.parametrize(
    "data", [b"A = '\xff'\n", b"A = 1\0\n", b"# coding: nope\n", "A = 1".encode("utf-16"), b"\\"]
)
def test_a_file_that_python_cannot_read_is_one_finding(tmp_path, data):
    result = scan_project(write_project(tmp_path, {"a.py": data, "b.py": "from a import A\n"}))
    assert [(one.location.path, one.rule) for one in result.findings] == [("a.py", "syntax-error")]
