"""What a scan finds in notebooks, and what it must not."""

import pytest
from notebooks import cell, notebook
from support import commit_all, make_scanner, scan_change, scan_project, write_project

DATABRICKS = {"application/vnd.databricks.v1+notebook": {"language": "python"}}
JSON = "import json"

SOUND = {
    "bound-later": ["print(later.upper())", "later = 'a'"],
    "other-type": ["x = 1", "x.upper()", "x = 'a'"],
    "none-elsewhere": ["m = None", "m = 'a'", "def f():\n    return m.upper()\nm.upper()"],
    "partly-bound": ["import os\nif os.getenv('a'):\n    v = 1\nv.upper()", "v = 'a'"],
    "key-added-later": ["d = {'a': 1}", "print(d['b'])", "d['b'] = 2"],
    "key-added-by-alias": ["d = {'a': 1}", "e = d\ne['b'] = 2", "print(d['b'])"],
    "hidden-builtin": ["print(sum([1]))", "sum = 3"],
    "redefined": ["def f(a): pass", "f(1)", "def f(a, b): pass", "f(1, 2)"],
    "run-again": ["m = None", "if m is not None:\n    m.close()\nm = open('a')"],
    "converted": ["x = '1'", "x + 1", "x = int(x)"],
    "imports-notebook": ["import import_ipynb\nimport deleted"],
    "parameters": [cell("n = 0", metadata={"tags": ["parameters"]}), "n.upper()"],
    "parameters-later": [
        "s = 'a'\ns.strip()",
        cell("n = 0\nprint(n)", metadata={"tags": ["parameters"]}),
        "n.upper()",
    ],
    "deleted": ["a = 1\ndel a", "print(a)"],
    "await": ["import asyncio\nawait asyncio.sleep(1)\nasync with asyncio.Lock():\n    pass"],
    "history": ["print(In, Out[1], _, __, _3, _i2, get_ipython(), display)"],
    "captured": ["%%capture out\nq = 1", "out.show()\nprint(q)"],
    "assigned": ["files = !ls\nt = %timeit -o 1\nfiles.grep('a'), t.best"],
    "help": ["str.upper?", "?str", "%%time?", "np.*load*?"],
    "in-a-block": ["for name in 'ab':\n    !echo {name} 'it \\\n  goes on\nprint(name)"],
    "not-magics": ["x = (1\n% 2)\ns = '''\n!b\n'''\nprint(x != 1, s.nope if 0 else s)  # so?"],
    "automagic": ["ls -l", "cd ..", "pip install foo"],
    "other-languages": [
        "%%bash --out text\necho (",
        "%%sql\nrows << select 1",
        "print(text, rows)",
    ],
    "cython": ["%%cython\ncpdef int fib(int n):\n    return n", "fib(1)"],
    "run": ["%run other.py", "print(anything)"],
    "store": ["%store -r", "print(anything)"],
    "pylab": ["%pylab inline", "plot(sum([[1]], axis=0))"],
    "shown": ["s = 'a'\n%timeit s.strip()\ns.strip()", "%%timeit\ns.strip()\ns.upper()"],
    "installed": ["%pip install -q quillbase", "import quillbase\nimport IPython.display"],
    "written": ["%%writefile helpers.py\nx = (", "import helpers"],
    "other-version": ["!pip install 'pandas<1'", "import pandas\npandas.Panel()"],
    "tagged": [JSON, cell("json.parse(1)", metadata={"tags": ["raises-exception"]})],
    "encoding": ["# coding: ascii\nprint('é')"],
    "suppressed": [JSON, "!echo 'a\n%time json.parse(1)  # smellscan: ignore[unknown-member]"],
}
# The cell, line and column of the one finding, and its rule.
FAULTY = {
    "after-markdown": (
        [JSON, cell("# a", "markdown"), "\njson.parse(1)"],
        3,
        2,
        6,
        "unknown-member",
    ),
    "line-magic": ([JSON, "%timeit -n 10 json.parse(1)"], 2, 1, 20, "unknown-member"),
    "in-a-block": ([JSON, "if json:\n    %time json.parse(1)"], 2, 2, 16, "unknown-member"),
    "assigned": ([JSON, "r = %time json.parse(1)"], 2, 1, 16, "unknown-member"),
    "cell-magic": ([JSON, "%%capture\n%%time\njson.parse(1)"], 2, 3, 6, "unknown-member"),
    "indented": ([JSON, "  x = 1\n  json.parse(x)"], 2, 2, 8, "unknown-member"),
    "prompt": ([JSON, ">>> json.parse(1)"], 2, 1, 10, "unknown-member"),
    "after-raise": ([JSON, "raise ValueError", "json.parse(1)"], 3, 1, 6, "unknown-member"),
    "never-bound": (["%store -r kept\nprint(kept, lost)"], 1, 2, 13, "undefined-name"),
    "not-databricks": (["print(sqlContext)"], 1, 1, 7, "undefined-name"),
    "too-early": (["print(x)\nx = 1"], 1, 1, 7, "undefined-name"),
    "rebound": (["s = 'a'", "s = s.strip()", "s.nope"], 3, 1, 3, "unknown-member"),
    "call": (["f(1, 2)", "def f(a): pass"], 1, 1, 1, "bad-call"),
    "key": (["d = {'a': 1}", "d['b']"], 2, 1, 3, "unknown-key"),
    "dropped": (["s = 'a'", "s.strip()\nprint(s)"], 2, 1, 3, "discarded-result"),
    "absent": (["%pip install pandas", "import quillbase"], 2, 1, 8, "unknown-module"),
    "same-version": (
        ["%pip install 'pandas>1'", "from pandas import Nil"],
        2,
        1,
        20,
        "unknown-member",
    ),
}


def found(result):
    return [
        (at.path, at.cell.number, at.cell.line, at.column, finding.rule)
        for finding in result.findings
        if finding.rule != "unchecked-code" and (at := finding.location)
    ]


def test_sound_notebooks_draw_nothing(tmp_path):
    files = {f"{name}.ipynb": notebook(*cells) for name, cells in SOUND.items()}
    files["bricks.ipynb"] = notebook("%sql\nselect (", "sqlContext.sql(dbutils.x)", **DATABRICKS)
    files["colab.ipynb"] = notebook("import quillbase", colab={})
    result = scan_project(write_project(tmp_path, files))
    assert found(result) == []
    assert result.line_counts.keys() == files.keys()


def test_faults_are_found_in_their_cells(tmp_path):
    files = {f"{name}.ipynb": notebook(*case[0]) for name, case in FAULTY.items()}
    expected = sorted((f"{name}.ipynb", *case[1:]) for name, case in FAULTY.items())
    assert found(scan_project(write_project(tmp_path, files))) == expected


def test_a_broken_cell_hides_no_other(tmp_path):
    cells = [
        "import math\ndef broken(:\n    pass\nw = 1",
        "print(w, broken, math, missing)",
        "x = (",
    ]
    result = scan_project(write_project(tmp_path, {"n.ipynb": notebook(*cells)}))
    assert [place[1:3] + place[4:] for place in found(result)] == [
        (1, 2, "syntax-error"),
        (2, 1, "undefined-name"),
        (3, 1, "syntax-error"),
    ]
    assert len(result.findings) == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (notebook("x = 1")[:-40], "not valid JSON"),
        (notebook("x = 1").replace(b' "cells"', b'<<<<<<< HEAD\n "cells"'), "not valid JSON"),
        (notebook("x = 1").decode().encode("utf-16"), "not valid UTF-8"),
        (b"[" * 1_000_000, "nested too deeply"),
        (b"[]", "no list of cells"),
        (b'{"cells": [1]}', "cell 1 has no type"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 is not text"),
    ],
    ids=range(7),
)
def test_a_damaged_notebook_is_one_finding(tmp_path, data, cause):
    result = scan_project(write_project(tmp_path, {"n.ipynb": data}))
    [finding] = result.findings
    assert finding.rule == "syntax-error"
    assert cause in finding.message
    assert not result.source_lines("n.ipynb")


def test_other_languages_are_passed_over(tmp_path):
    files = {
        "r.ipynb": notebook("x <- c(1)$a", kernelspec={"name": "ir"}),
        "old.ipynb": notebook("print 1", language_info={"name": "python", "version": "2.7.9"}),
        "mixed.ipynb": notebook(cell("ls | %", metadata={"vscode": {"languageId": "powershell"}})),
        "empty.ipynb": b"",
        "large.ipynb": b"version https://git-lfs.github.com/spec/v1\n",
        ".virtual_documents/n.ipynb": b"print(1)\n",
    }
    result = scan_project(write_project(tmp_path, files))
    assert result.findings == ()
    assert result.left_out == {"in another language": 2, "kept in Git LFS": 1}


def test_outputs_count_towards_no_limit(tmp_path):
    output = {
        "output_type": "display_data",
        "data": {"image/png": "A" * 8_000_000, "n": float("nan")},
    }
    data = notebook(JSON, cell("json.parse(1)", outputs=[output]))
    assert found(scan_change(tmp_path, {}, {"n.ipynb": data})) == [
        ("n.ipynb", 2, 1, 6, "unknown-member")
    ]


def test_a_notebook_uses_the_project_and_is_no_module(tmp_path):
    files = {
        "prices.py": "def total(items):\n    return sum(items)\n",
        "prices.ipynb": notebook("import prices", "prices.total([1])", "only_here = 1"),
        "report.ipynb": notebook("x = 1"),
        "shop.py": "import prices\nimport report\n\nprint(prices.only_here)\n",
    }
    result = scan_project(write_project(tmp_path, files), ["api"])
    assert [finding.rule for finding in result.findings] == ["unknown-module", "unknown-member"]
    commit_all(tmp_path)
    write_project(tmp_path, {"prices.py": "def total(items, tax):\n    return sum(items) + tax\n"})
    assert found(scan_project(tmp_path, ["api"], diff="HEAD")) == [
        ("prices.ipynb", 2, 1, 8, "bad-call")
    ]


def test_what_only_a_notebook_calls_is_wired(tmp_path):
    body = "    print(rows)\n" * 20
    files = {
        "main.py": "import app.core\n\nif __name__ == '__main__':\n    app.core.run()\n",
        "app/__init__.py": "",
        "app/core.py": f"def run():\n    pass\n\n\ndef summarise(rows):\n{body}",
    }
    assert scan_project(write_project(tmp_path, files), ["unwired-code"]).findings
    write_project(
        tmp_path, {"n.ipynb": notebook("from app import core", "%time core.summarise([])")}
    )
    assert not scan_project(tmp_path, ["unwired-code"]).findings


def test_known_findings_stay_known_when_cells_move_and_outputs_change(tmp_path):
    commit_all(write_project(tmp_path, {"n.ipynb": notebook(JSON, "json.parse(1)")}))
    [before] = scan_project(tmp_path).findings
    moved = notebook("json.nope", cell("json.parse(1)", outputs=[]), cell("a", "markdown"), JSON)
    expected = [("n.ipynb", 1, 1, 6, "unknown-member")]
    write_project(tmp_path, {"n.ipynb": moved})
    assert scan_project(tmp_path).findings[1].fingerprint == before.fingerprint
    assert found(scan_project(tmp_path, diff="HEAD")) == expected
    write_project(tmp_path, {"n.ipynb": notebook(JSON, "json.parse(1)")})
    make_scanner(tmp_path).write_baseline()
    write_project(tmp_path, {"n.ipynb": moved})
    assert found(scan_project(tmp_path)) == expected


def test_a_suppression_that_a_change_adds_is_reported(tmp_path):
    silenced = notebook(JSON, "json.parse(1)  # smellscan: ignore[unknown-member]")
    result = scan_change(tmp_path, {"n.ipynb": notebook(JSON)}, {"n.ipynb": silenced})
    assert found(result) == [("n.ipynb", 2, 1, 6, "loosened-gate")]
    assert "an ignore comment" in result.findings[0].message


def test_a_cached_scan_equals_a_fresh_one(tmp_path):
    scanner = make_scanner(tmp_path)
    for files in (
        {"n.ipynb": notebook("import prices", "prices.total()"), "prices.py": "total = print\n"},
        {"prices.py": "amount = 1\n"},
        {"n.ipynb": notebook(cell("a", "markdown"), "import prices", "prices.total()")},
        {"n.ipynb": b"{"},
        {"n.ipynb": notebook("x <- 1", kernelspec={"language": "R"})},
        {"n.ipynb": notebook("%pip install 'pandas<1'", "import pandas\npandas.Nil")},
        {"n.ipynb": notebook("%pip install 'pandas>1'", "import pandas\npandas.Nil")},
    ):
        write_project(tmp_path, files)
        fresh = make_scanner(tmp_path, use_cache=False).scan().findings
        assert scanner.scan().findings == fresh == make_scanner(tmp_path).scan().findings


def test_an_array_of_any_shape_is_no_scalar(tmp_path):
    cells = ["import numpy as np", "for at in np.flatnonzero([1]).tolist():\n    print(at)"]
    cells.append("np.zeros((2, 2)).tolist()[0][0]")
    assert not scan_project(write_project(tmp_path, {"n.ipynb": notebook(*cells)})).findings
