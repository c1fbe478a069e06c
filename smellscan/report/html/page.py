"""Joins the page, its style, its scripts and the data into one file."""

import base64
import hashlib
import json
from dataclasses import replace
from html import escape
from importlib.resources import files
from pathlib import PurePath
from string import Template

from msgspec import structs

from smellscan.core.result import ScanResult
from smellscan.report.html.data import report_data
from smellscan.report.inert import visible
from smellscan.report.wording import summary

_SCRIPTS = (
    "common",
    "address",
    "findings",
    "priorities",
    "treemap",
    "graph",
    "clones",
    "packages",
    "main",
)


def render(result: ScanResult) -> str:
    """The page, in ASCII. Its scripts put scanned text into text nodes only."""
    result = replace(
        result,
        environment=_shareable(result.environment),
        sub_projects=tuple(
            structs.replace(sub, environment=_shareable(sub.environment))
            for sub in result.sub_projects
        ),
    )
    style = _asset("report.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    # Without `<`, nothing in the data can end its element or open a comment.
    data = json.dumps(report_data(result), separators=(",", ":")).replace("<", "\\u003c")
    page = Template(_asset("report.html")).substitute(
        project=escape(visible(result.root.name)),
        summary=escape(summary(result)),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        data=data,
    )
    return page.encode("ascii", "xmlcharrefreplace").decode("ascii")


def _shareable(environment: str) -> str:
    python, _, place = environment.partition(" in ")
    is_absolute = PurePath(place).is_absolute()
    return f"{python} in .../{PurePath(place).name}" if is_absolute else environment


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="ascii")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
