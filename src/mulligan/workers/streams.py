"""Standard input and output as a child process's line to its parent."""

import os
import sys
from typing import IO


def take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Input and output. From now on the user's code prints to stderr, and its input is empty."""
    taken = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    return taken
