"""`python -m quotient`: the one place where this package reaches up to the command line."""

import sys

from quotient.tools.cli import main

if __name__ == "__main__":
    sys.exit(main())
