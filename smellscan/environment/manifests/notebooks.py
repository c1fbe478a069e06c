"""The packages that a notebook's own cells install."""

from smellscan.core.patterns import regex
from smellscan.environment.manifests.model import Manifest

_INSTALL = regex(
    r"(?m)^[^#\n]*?\b(pip3?|conda|mamba|uv) +(?:(?:-\S+|pip) +)*(?:install|add)\b"
    r"((?:[^#\n]*\\\n)*[^#;&|\n]*)"
)
_ARGUMENT = regex(r"""(["'])(.*?)\1|[^\s\\]+""")
_WITH_VALUE = ("-c", "--channel", "-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_ELSEWHERE = regex(r"-[er]\b|--editable|--requirement|--file|[.$]|[^-].*[/{]|\{|.*\.whl")


def read_installs(manifest: Manifest) -> bool:
    """Whether it has any. A list, a path, a URL or a variable leaves the manifest incomplete."""
    commands = list(_INSTALL.finditer(manifest.text))
    for command in commands:
        previous = ""
        for argument in _ARGUMENT.finditer(manifest.text, *command.span(2)):
            word = argument[2] or argument[0]
            if previous in _WITH_VALUE:
                pass
            elif _ELSEWHERE.match(word):
                manifest.is_complete = False
            elif not _ELSEWHERE.match(previous) or not previous.startswith("-"):
                offset = argument.start() + bool(argument[1])
                manifest.require(word, "main", offset, is_conda=command[1] in ("conda", "mamba"))
            previous = word
    return bool(commands)
