"""The process boundary: every way a command can end becomes an exit code and at most one line."""

import gc
import os
import sys
from collections.abc import Sequence

from smellscan.cli.exit_codes import FAILED, HOOK_FAILED, INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    gc.set_threshold(50_000)  # importing makes no garbage, and would start dozens of collections
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        _explain(error)
        return HOOK_FAILED if arguments[:1] == ["hook"] else FAILED
    finally:
        gc.freeze()  # spares the interpreter a collection of the whole program model at exit


def _run(arguments: list[str]) -> int:
    # Imported here, so that Ctrl-C during start-up is as quiet as at any other time.
    import click

    from smellscan.cli.commands import cli
    from smellscan.core.errors import UsageError

    if not arguments or arguments[0] not in (*cli.commands, "-h", "--help", "--version"):
        arguments = ["check", *arguments]
    try:
        code = cli.main(arguments, "smellscan", standalone_mode=False, windows_expand_args=False)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        raise UsageError(" ".join(error.format_message().split())) from None
    return int(code or 0)


def _explain(error: Exception) -> None:
    from smellscan.cli.streams import notify
    from smellscan.core.errors import UsageError

    if isinstance(error, UsageError):
        notify(f"error: {error}")
    elif os.environ.get("SMELLSCAN_TRACEBACK"):
        import traceback

        traceback.print_exception(error)
    else:
        cause = f"{type(error).__name__}: {error}"
        notify(f"internal error: {cause} (set SMELLSCAN_TRACEBACK=1 for the traceback)")
