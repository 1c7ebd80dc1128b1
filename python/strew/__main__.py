"""`python -m strew`."""

import sys

from strew.cli import main

if __name__ == "__main__":
    sys.exit(main())
