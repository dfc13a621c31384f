#!/usr/bin/env python3
"""Write the archives beside this script, whose members have different passwords.

usage: make_fixtures.py PEERS, the folder from scripts/get-peers
"""

import subprocess
import sys
import tempfile
from pathlib import Path

TEXT = "".join(f"{number * number}\n" for number in range(800)).encode()
# A member's name, contents, password and switches. The sizes leave stored members with much
# padding, little and none.
MEMBERS = [
    ("lz", TEXT, "one", ["-m3"]),
    ("much-padding", TEXT[:1001], "two", ["-m0"]),
    ("little-padding", TEXT[:1007], "three", ["-m0"]),
    ("no-padding", TEXT[:1008], "two", ["-m0"]),
    ("ppmd", TEXT[::-1], "three", ["-m5", "-mct+"]),
]


def main(peers: Path) -> None:
    here = Path(__file__).resolve().parent
    for old in here.glob("*.rar"):
        old.unlink()
    with tempfile.TemporaryDirectory() as folder:

        def add(program: str, archive: str, *arguments: str) -> None:
            command = [str(peers / program), "a", "-idq", str(here / archive), *arguments]
            subprocess.run(command, cwd=folder, check=True)

        for name, contents, password, switches in MEMBERS:
            Path(folder, name).write_bytes(contents)
            add("rar", "mixed5.rar", f"-p{password}", switches[0], name)
            add("rar6", "mixed3.rar", "-ma4", f"-p{password}", *switches, name)
        add("rar6", "solid3.rar", "-ma4", "-s", "-ds", "-ptwo", *(member[0] for member in MEMBERS))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
