"""Makes notebooks for tests."""

import json

SECRET_OUTPUT = "OUTPUT-THAT-NO-REPORT-SHOWS"


def cell(source, kind="code", **fields):
    made = {"cell_type": kind, "metadata": {}}
    if kind == "code":
        output = {"name": "stdout", "output_type": "stream", "text": [SECRET_OUTPUT, '"source": [']}
        made |= {"execution_count": 1, "outputs": [output]}
    return made | {"source": source.splitlines(keepends=True)} | fields


def document(*cells, **metadata):
    cells = [cell(each) if isinstance(each, str) else each for each in cells]
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}


def notebook(*cells, **metadata):
    """The bytes that Jupyter would save. A cell is its code, or what `cell` makes."""
    return (json.dumps(document(*cells, **metadata), indent=1, ensure_ascii=False) + "\n").encode()


def _joined(top):
    return top | {"cells": [each | {"source": "".join(each["source"])} for each in top["cells"]]}


def _version_3(top):
    cells = [
        {"input" if key == "source" and "outputs" in each else key: each[key] for key in each}
        for each in top["cells"]
    ]
    return {"metadata": {}, "nbformat": 3, "worksheets": [{"cells": cells}]}


# Each way in which people save a `document`.
SAVINGS = {
    "jupyter": lambda top: json.dumps(top, indent=1, ensure_ascii=False).encode(),
    "escaped": lambda top: json.dumps(top, indent=2).encode(),
    "minified": lambda top: json.dumps(top, separators=(",", ":"), ensure_ascii=False).encode(),
    "one-string": lambda top: json.dumps(_joined(top), indent="\t").encode(),
    "windows": lambda top: json.dumps(top, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
    "version-3": lambda top: json.dumps(_version_3(top), indent=1).encode(),
}
