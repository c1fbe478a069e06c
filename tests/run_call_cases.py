"""Runs the `CASES` of some files and prints the lines of those that raise. Nothing is sent."""

import contextlib
import io
import json
import os
import runpy
import socket
import sys
import warnings


class Sent(BaseException):
    """A request passed every check and was about to leave."""


def refuse(*args, **kwargs):
    raise Sent


def failures(path):
    found = {}
    for case in runpy.run_path(path)["CASES"]:
        try:
            case()
        except Sent:
            pass
        except Exception as error:
            found[case.__code__.co_firstlineno] = f"{type(error).__name__}: {error}"[:200]
    return found


def main():
    os.environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        MPLBACKEND="Agg",
    )
    socket.getaddrinfo = socket.socket.connect = socket.socket.connect_ex = refuse
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        found = {path: failures(path) for path in sys.argv[1:]}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
