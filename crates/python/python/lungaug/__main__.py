"""The `lungaug` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler only sets a flag, which nothing would read until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv, [sys.executable, "-m", "lungaug"]))


if __name__ == "__main__":
    main()
