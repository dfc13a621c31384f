#!/usr/bin/env python3
"""Rewrite sample.rar, the archive that the README extracts.

usage: make_sample.py PEERS

PEERS is the folder that scripts/get-peers fills.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "hello.txt": "Hello from gunrar.\n",
    "data/squares.csv": "n,square\n" + "".join(f"{n},{n * n}\n" for n in range(2000)),
    "data/table.txt": "".join(
        f"{a} times {b} is {a * b}\n" for a in range(1, 41) for b in range(1, 41)
    ),
}
MODIFIED = 1_700_000_000


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    rar = Path(sys.argv[1], "rar").resolve()
    archive = Path(__file__).resolve().with_name("sample.rar")
    archive.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").mkdir()
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for path in Path(folder).rglob("*"):
            os.utime(path, (MODIFIED, MODIFIED))
        subprocess.run(
            [rar, "a", "-cfg-", "-idq", archive, "hello.txt", "data"], cwd=folder, check=True
        )


if __name__ == "__main__":
    main()
