"""The lockstep command, which the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).parent / "bin" / "lockstep"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execv(command, ["lockstep", *sys.argv[1:]])


if __name__ == "__main__":
    main()
