"""`python -m smellscan`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the current folder first on the path, where a scanned `click.py` would be run.
    home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if not sys.flags.safe_path and sys.path[0] != home:
        del sys.path[0]

    from smellscan.cli.main import main

    sys.exit(main())
