"""IPython's syntax, rewritten as Python that has the same lines and columns.

A form feed sets Python's count of indentation back to zero, so code stays in its columns when the
`%time`, the prompt or the margin before it goes. What a magic binds is assigned `__magic__`, of
which nothing is known.
"""

from keyword import iskeyword

from smellscan.core.patterns import regex
from smellscan.facts.source import parse

_UNKNOWN = "__magic__"
_ANY_NAMES = f"globals().update({_UNKNOWN})"
_RUN_PYTHON = frozenset({"time", "timeit", "prun", "memit", "debug", "capture"})
_TIMED = regex(r"\s*(%%(?!time\b)|%)(?:time|timeit|prun|memit)\b")
_BIND_ANY = frozenset({"run", "load", "loadpy", "paste", "cpaste", "pylab"})
_BIND_NONE = frozenset(  # but for the `--out` of those that start a program
    {"bash", "sh", "script", "cmd", "perl", "ruby", "python", "python2", "python3", "pypy", "sx"}
    | {"system", "!", "html", "HTML", "javascript", "js", "latex", "markdown", "svg", "SVG"}
    | {"writefile", "file"}
)
_DATABRICKS_CELL = regex(r"\s*%(?:sql|md|sh|scala|r|fs|run|skip)\b")
# In a cell of one line, these need no `%`.
_AUTOMAGIC = regex(
    r"\s*(?:pip|conda|mamba|uv|cd|ls|ll|pwd|cat|cp|mv|rm|mkdir|rmdir|env|set_env|run|load|load_ext"
    r"|reload_ext|autoreload|matplotlib|pylab|store|time|timeit|prun|who|whos|history|reset|config"
    r"|lsmagic|magic|pinfo|clear|man|less|more|debug|pdb|xmode)(?:\s*$| +(?![=(\[,]|\S*= ))"
)
_PROMPT = regex(r"\s*>>> ?|In \[\d+\]: ")
_ANY_PROMPT = regex(r"\s*(?:>>>|\.{3,}:?)(?: |$)|In \[\d+\]: ")
_MAGIC = regex(r"%{0,2}(\S*)\s*")
_OPTIONS = regex(r"(?:-[qotc]*[nrpvlsTDi] ?[\w./]+\s+|--?[a-z-]+\s+)*")
_OUTPUTS = regex(r"(?:--out|--err|--proc|-o|-v)[ =]+([\w,]+)|\b(\w+)\s*=?\s*<<")
_BINDINGS = regex(
    r"(?m)^([\w \t,*()\[\]]+?)(?::[^=\n]*)?=(?!=)|\b(?:class|as)\s+(\w+)|\bfor\b(.+?)\bin\b"
    r"|\b(?:c?p?def|function|subroutine)\b[^(\n]*?\b(\w+)\s*\(|\bc?import\b[ \t]*(\([^)]*|.*)"
    r"|\b(\w+)\s*(?::=|<<)"
)
_WORD = regex(r"[^\W\d]\w*")
_TOKEN = regex(
    r"""(?s)#[^\n]*|\"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\Z)|'''(?:[^\\]|\\.)*?(?:'''|\Z)"""
    r"""|"(?:[^\\"\n]|\\.)*"|'(?:[^\\'\n]|\\.)*'|\\\n|[-+*/%&|^<>=!:@]=|=[ \t]*(?=!|%[^\W\d])"""
    r"|[=()\[\]{}\n]|\?(?=[ \t]*(?:\n|\Z))"
)
_COMMAND = regex(r"(?:.*\\\n)*.*")


def as_python(lines: list[str], *, is_databricks: bool) -> tuple[list[str], SyntaxError | None]:
    """One cell. Of one that does not parse, only the names that it may bind are left."""
    code = _cell(lines, is_databricks)
    if error := _error("\n".join(code)):
        text = "\n".join(code)
        is_open = _ANY_NAMES in text or "import *" in text
        return _only(_ANY_NAMES if is_open else _bound(_seeming_bindings(text)), lines), error
    return code, None


def rebinding(lines: list[str]) -> str:
    """A statement that gives unknown values to the names that some lines seem to bind."""
    return _bound(_seeming_bindings("\n".join(lines)))


def timed_lines(lines: list[str]) -> list[int]:
    """The indexes of those that are run in order to be measured."""
    marks = {at: found[1] for at, line in enumerate(lines) if (found := _TIMED.match(line))}
    return list(range(len(lines)) if "%%" in marks.values() else marks)


def _error(text: str) -> SyntaxError | None:
    try:
        parse(text + "\n")
    except SyntaxError as error:
        return error
    except (RecursionError, MemoryError):
        return None  # the reading of the whole notebook reports it
    return None


def _cell(lines: list[str], is_databricks: bool) -> list[str]:
    first = next((at for at, line in enumerate(lines) if line.strip()), None)
    if first is None:
        return lines
    head, body = lines[first].lstrip(), lines[first + 1 :]
    if is_databricks and _DATABRICKS_CELL.match(head):
        return _only(_ANY_NAMES if head.startswith("%run") else "", lines)
    if head.startswith("%%") and not head.rstrip().endswith("?"):
        name, arguments = _parts(head)
        if name in _RUN_PYTHON:
            header = _magic(lines[first], 0, len(lines[first]) - len(head))
            return [*lines[:first], header.removeprefix("pass"), *_cell(body, is_databricks)]
        names = _outputs(arguments)
        if name not in _BIND_NONE:  # an extension's, such as `%%cython` or `%%bigquery rows`
            names += [arguments, *_seeming_bindings("\n".join(body))]
        return _only(_bound(names), lines)
    if _AUTOMAGIC.match(head) and not "".join(body).strip() and not head.rstrip().endswith("?"):
        return [*lines[:first], _magic(lines[first], 0, len(lines[first]) - len(head)), *body]
    margins = [""] * len(lines)
    if _PROMPT.match(lines[first]):
        margins = [found[0] if (found := _ANY_PROMPT.match(line)) else "" for line in lines]
    elif margin := min((_indent(line) for line in lines if line.strip()), key=len):
        margins = [line[: len(margin)] for line in lines]
    bare = (line[len(margin) :] for margin, line in zip(margins, lines, strict=True))
    code = _statements("\n".join(bare)).split("\n")
    return [_padding(len(margin)) + line for margin, line in zip(margins, code, strict=True)]


def _statements(text: str) -> str:
    """An escape counts only at the start of a logical line, or after its first `=`."""
    parts, start = [], 0
    while start <= len(text):
        command = _COMMAND.match(text, start)
        assert command
        indent = len(_indent(command[0]))
        is_escaped = command[0].startswith(tuple("%!?,;/"), indent)
        end, escape = (start, indent) if is_escaped else _logical_line(text, start)
        if escape is None:
            parts.append(text[start:end])
        else:
            command = _COMMAND.match(text, end)
            assert command
            end = command.end()
            old = text[start:end]
            new = _magic(old, indent, escape)
            parts.append(new + "\n" * (old.count("\n") - new.count("\n")))
        start = end + 1
    return "\n".join(parts)


def _logical_line(text: str, start: int) -> tuple[int, int | None]:
    """Where it ends, or where its escape is; and how far into it what is not Python starts."""
    depth, is_assigned = 0, False
    for token in _TOKEN.finditer(text, start):
        mark = token[0].rstrip(" \t")
        if mark in ("(", "[", "{", ")", "]", "}"):
            depth = max(depth + (1 if mark in "([{" else -1), 0)
        elif depth:
            continue
        elif mark == "\n":
            return token.start(), None
        elif mark == "?":
            return token.start(), len(_indent(text[start : token.end()]))
        elif mark == "=":
            if not is_assigned and text.startswith(("!", "%"), token.end()):
                return token.end(), token.end() - start
            is_assigned = True
    return len(text), None


def _magic(line: str, indent: int, escape: int) -> str:
    """A statement in place of a line whose text from `escape` on is for IPython."""
    margin, target, command = line[:indent], line[indent:escape].strip(), line[escape:]
    name, arguments = _parts(command)
    if command.rstrip().endswith("?"):
        name = arguments = ""
    if name in _RUN_PYTHON and name != "capture":
        options = _OPTIONS.match(arguments + " ")
        statement = arguments[options.end() if options else 0 :]
        gap = len(command) - len(statement)
        if statement and "\n" not in command[:gap] and not _error(statement):
            if not target:
                return _padding(escape + gap - indent) + margin + statement
            if name == "time" and not _error(f"_ = {statement}"):
                return line[:escape] + " " * gap + statement
    if target:
        return line[:escape] + _UNKNOWN
    words = arguments.split()
    names = [word for word in words if not word.startswith("-")]
    if name == "pylab":  # numpy's functions hide these built-ins
        return f"{margin}{_bound(['sum all any'])}; {_ANY_NAMES}"
    if name in _BIND_ANY or (name == "store" and words == ["-r"]):
        return margin + _ANY_NAMES
    if not (name in ("aimport", "capture") or (name == "store" and "-r" in words)):
        names = _outputs(arguments) if command.startswith("%") else []
    return margin + (_bound(names) or "pass")


def _parts(command: str) -> tuple[str, str]:
    """A magic's name, and its arguments."""
    found = _MAGIC.match(command)
    assert found
    return found[1], command[found.end() :]


def _outputs(arguments: str) -> list[str]:
    return ["".join(groups) for groups in _OUTPUTS.findall(arguments)]


def _seeming_bindings(text: str) -> list[str]:
    return ["".join(groups) for groups in _BINDINGS.findall(text)]


def _bound(texts: list[str]) -> str:
    """A statement that binds every name in some texts; empty if they have none."""
    words = dict.fromkeys(_WORD.findall(" ".join(texts)))
    names = [word for word in words if word.isidentifier() and not iskeyword(word)]
    return " = ".join([*names, _UNKNOWN]) if names else ""


def _only(statement: str, lines: list[str]) -> list[str]:
    return [statement, *[""] * (len(lines) - 1)]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _padding(width: int) -> str:
    return "\f".rjust(width) if width else ""
