"""What `.pth` and `.egg-link` files add to the import path. Their code is read, never run."""

import ast
import os
import re
from pathlib import Path

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.environment.disk import read_text

_EDITABLE_HOOK = regex(r"import\s+(\w*editable\w*)")
_HOOK_AFFIXES = regex(r"^_+(?:editable_impl_|editable_skbc_)?|_editable(?:_loader)?$")
_SETUPTOOLS_MAPPING = regex(r"^MAPPING\b[^=\n]*=\s*(\{.*?\})\s*$", re.MULTILINE | re.DOTALL)
_EDITABLES_MAPPING = regex(r"\.map_module(\(.*\))")


class Additions(Struct):
    """Folders or archives to search, and modules that an import hook serves."""

    paths: list[Path] = []
    sites: list[Path] = []  # folders whose own `.pth` files count too
    hooked: dict[str, Path | None] = {}


def read_path_file(file: Path) -> Additions:
    """What one file in a site-packages folder adds."""
    site = file.parent
    lines = [line.rstrip() for line in read_text(file).splitlines()]
    additions = Additions()
    for line in lines[:1] if file.suffix == ".egg-link" else lines:
        if line.startswith(("import ", "import\t")):
            additions.hooked |= _served_by(line, site)
            additions.sites += _added_sites(line) if "addsitedir" in line else []
        elif line and not line.startswith("#") and os.path.exists(site / line):
            additions.paths.append(Path(os.path.normpath(site / line)))
    return additions


def _added_sites(line: str) -> list[Path]:
    """The literal folders that a line gives to `site.addsitedir`, perhaps through `fsdecode`."""
    try:
        statements = ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    folders = []
    for statement in statements:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(attr="addsitedir"), [argument, *_])):
                match argument:
                    case ast.Constant(str(name)) | ast.Call(
                        ast.Attribute(attr="fsdecode"), [ast.Constant(bytes(name))]
                    ):
                        folders.append(Path(os.fsdecode(name)))
    return [folder for folder in folders if folder.is_absolute() and os.path.isdir(folder)]


def _served_by(line: str, site: Path) -> dict[str, Path | None]:
    if "_distutils_hack" in line:
        return {"distutils": site / "setuptools" / "_distutils"}
    hook = _EDITABLE_HOOK.match(line)
    if hook is None:
        return {}
    text = read_text(site / f"{hook[1]}.py")
    literals = _SETUPTOOLS_MAPPING.findall(text) or [
        f"[{pair}]" for pair in _EDITABLES_MAPPING.findall(text)
    ]
    if not literals:
        # meson-python and scikit-build-core build on import; their hook is named for the package.
        return {_HOOK_AFFIXES.sub("", hook[1]): None}
    return {name: _module_path(site / target) for name, target in _pairs(literals)}


def _pairs(literals: list[str]) -> list[tuple[str, str]]:
    try:
        pairs = [pair for literal in literals for pair in dict(ast.literal_eval(literal)).items()]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []
    return [(name, path) for name, path in pairs if isinstance(name, str) and isinstance(path, str)]


def _module_path(target: Path) -> Path:
    if target.name == "__init__.py":
        return target.parent
    return target.with_suffix("") if target.suffix == ".py" else target
