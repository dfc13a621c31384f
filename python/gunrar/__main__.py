"""Runs the gunrar command, which lies in the package beside the library that it uses."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the command."""
    # Python ignores these, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "gunrar"), ["gunrar", *sys.argv[1:]])


if __name__ == "__main__":
    main()
