#!/usr/bin/env python3
"""Write the archives of this folder again, from the contents below.

Needs RAR 7 as $GUNRAR_PEERS/rar and RAR 6 as $GUNRAR_PEERS/rar6. Afterwards, run
tests/cli/unrar_cases.py to record what UnRAR makes of them.
"""

import os
import random
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "sésame"
MODIFIED_NS = 1_700_000_000_123_456_789
FILES = {
    "a.txt": b"".join(b"line %d\n" % number for number in range(200)),
    "noise.bin": random.Random(1).randbytes(2600),
    "empty": b"",
    "ü ñ.txt": b"unicode\n",
    "d/b.log": b"".join(b"%d squared is %d\n" % (number, number**2) for number in range(90)),
    "d/sub/c.txt": b"deep\n",
}
FOLDERS = ["d/sub", "d", "void"]
LINKS = ["a.txt", "hard", "copy", "soft"]

EVERYTHING = [*FILES, *FOLDERS]
FEW = ["a.txt", "d/b.log", "d/sub/c.txt"]
ARCHIVES = {
    "plain.rar": ("rar", [], EVERYTHING),
    "solid.rar": ("rar", ["-s", "-htb"], EVERYTHING),
    "stored.rar": ("rar", ["-m0"], FEW),
    "links.rar": ("rar", ["-ol", "-oh", "-oi:100"], LINKS),
    "comment.rar": ("rar", ["-zü ñ.txt"], ["a.txt"]),
    "secret.rar": ("rar", [f"-p{PASSWORD}"], FEW),
    "hidden.rar": ("rar", [f"-hp{PASSWORD}"], FEW),
    "set.rar": ("rar", ["-v1500b"], EVERYTHING),
    "old.rar": ("rar6", ["-ma4"], EVERYTHING),
    "old-secret.rar": ("rar6", ["-ma4", f"-p{PASSWORD}"], FEW),
    "old-hidden.rar": ("rar6", ["-ma4", f"-hp{PASSWORD}"], FEW),
    "old-set.rar": ("rar6", ["-ma4", "-vn", "-v1500b"], EVERYTHING),
}


def write_sources(root: Path) -> None:
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, content in FILES.items():
        (root / name).write_bytes(content)
    (root / "d/b.log").chmod(0o750)
    (root / "hard").hardlink_to(root / "a.txt")
    (root / "copy").write_bytes(FILES["a.txt"])
    (root / "soft").symlink_to("a.txt")
    for path in root.rglob("*"):
        os.utime(path, ns=(MODIFIED_NS, MODIFIED_NS), follow_symlinks=False)


def main() -> None:
    here = Path(__file__).resolve().parent
    peers = Path(os.environ["GUNRAR_PEERS"]).resolve()
    os.umask(0o022)
    for stale in here.glob("*.r[a0-9][r0-9]"):
        stale.unlink()
    with tempfile.TemporaryDirectory() as folder:

        def add(archive: str, program: str, switches: list[str], names: list[str]) -> None:
            subprocess.run(
                [peers / program, "a", "-idq", "-ds", "-r-", *switches, here / archive, *names],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C.UTF-8", "TZ": "UTC"},
                check=True,
            )

        write_sources(Path(folder))
        for archive, recipe in ARCHIVES.items():
            add(archive, *recipe)
        for content in (b"first\n", b"second\n"):
            Path(folder, "note").write_bytes(content)
            os.utime(Path(folder, "note"), ns=(MODIFIED_NS, MODIFIED_NS))
            add("versions.rar", "rar", ["-ver"], ["note"])


if __name__ == "__main__":
    main()
