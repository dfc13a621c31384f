#!/usr/bin/env python3
"""Rewrite the archives in this folder, and the seeds of the container fuzzers.

usage: make_fixtures.py PEERS

PEERS is the folder that scripts/get-peers fills. Salts are random, so encrypted archives change.
"""

import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = os.environ | {"LC_ALL": "C.UTF-8", "TZ": "UTC"}

# tests/archive/fixtures.hpp has the same values.
NUMBERS = "".join(f"{n}\n" for n in range(1, 1001)).encode()
MODIFIED_NS = 1_600_000_001_234_567_800
PASSWORD = "secret"
UNICODE_PASSWORD = "żółć 日本 😀"
LONG_PASSWORD = "0123456789" * 14
OLD_PASSWORD = "over a block long, odd size"


def run(program: Path, *arguments: str, folder: Path, piped: bytes = b"") -> None:
    subprocess.run([program, *arguments], cwd=folder, env=ENVIRONMENT, input=piped, check=True)


def fill(folder: Path) -> None:
    (folder / "folder").mkdir()
    files = {
        "numbers.txt": NUMBERS,
        "copy.txt": NUMBERS,
        "short.txt": NUMBERS[:200],
        "plain.bin": NUMBERS[:300],
        "empty": b"",
        "comment": "A comment, żółć.\n".encode() * 20,
        "folder/naïve тест 日本.txt": b"unicode\n",
        os.fsdecode(b"latin-\xe9"): b"no UTF-8\n",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o640)
    (folder / "symlink").symlink_to("folder/../short.txt")
    (folder / "hard-link").hardlink_to(folder / "short.txt")
    for path in folder.rglob("*"):
        os.utime(path, ns=(MODIFIED_NS + 10**11, MODIFIED_NS), follow_symlinks=False)


def write_with_rar(container: str, program: Path, format_switch: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fill(folder)

        def add(name: str, *words: str, piped: bytes = b"") -> None:
            archive = str(HERE / f"{container}-{name}.rar")
            switches = ("-cfg-", "-idq", "-ds", "-qo-", format_switch)
            run(program, "a", *switches, archive, *words, folder=folder, piped=piped)

        links = ("-oh", "-oi:1000", "copy.txt", "hard-link") if container == "rar5" else ()
        kinds = ("short.txt", "numbers.txt", "empty", "symlink", "folder", "latin-*")
        add("kinds", "-m0", "-ol", "-tsm+", "-tsa+", "-zcomment", *kinds, *links)
        add("solid", "-s", "-msbin", "numbers.txt", "plain.bin", "folder", "copy.txt")
        add("locked", "-k", "-rr1", "short.txt")
        for version in (1, 2, 3):
            (folder / "versions.txt").write_text(f"version {version}\n")
            add("versions", "-m0", "-ver", "versions.txt")
        add("password", "-m0", f"-p{PASSWORD}", "numbers.txt", "short.txt")
        add("unicode-password", "-m0", f"-p{UNICODE_PASSWORD}", "short.txt")
        add("long-password", "-m0", f"-p{LONG_PASSWORD}", "short.txt")
        three = ("short.txt", "numbers.txt", "plain.bin")
        add("headers", "-m0", f"-hp{PASSWORD}", "-zcomment", *three)
        add("volumes", "-m0", "-v1500b", *three)
        add("encrypted-volumes", "-m0", "-v1500b", f"-hp{PASSWORD}", *three)
        if container == "rar5":
            add("blake2", "-m0", "-htb", f"-p{PASSWORD}", "-v2500b", "numbers.txt")
            add("piped", "-m0", "-v2500b", "-sinumbers.txt", piped=NUMBERS)
        else:
            add("old-names", "-m0", "-v1500b", "-vn", *three)


def rar4_block(kind: int, flags: int, fields: bytes) -> bytes:
    header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
    return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header


def encrypted_rar4(version: int, packed: bytes, plain: bytes) -> bytes:
    sizes = (len(packed), len(packed))
    fields = struct.pack("<IIBIIBBHI", *sizes, 0, zlib.crc32(plain), 0x21 << 16, version, 48, 5, 32)
    file_header = rar4_block(0x74, 0x8004, fields + b"NOISE")
    return b"Rar!\x1a\x07\x00" + rar4_block(0x73, 0, bytes(6)) + file_header + packed


def encrypted_rar14(packed: bytes, plain: bytes) -> bytes:
    checksum = 0
    for byte in plain:
        checksum = (checksum + byte) & 0xFFFF
        checksum = (checksum << 1 | checksum >> 15) & 0xFFFF
    sizes = (len(packed), len(packed))
    header = struct.pack("<IIHHIBBBBB", *sizes, checksum, 26, 0x21 << 16, 32, 4, 2, 5, 0)
    comment = struct.pack("<H", 9) + b"A comment"
    main = b"RE~^" + struct.pack("<HB", 7 + len(comment), 0x82) + comment
    return main + header + b"NOISE" + packed


def write_with_old_cipher(name: str, build: Callable[[bytes, bytes], bytes], unrar: Path) -> None:
    """No current RAR writes these, so take noise as the ciphertext and ask UnRAR what it means."""
    archive = HERE / f"{name}-cipher.rar"
    packed = random.Random(1).randbytes(1008)
    archive.write_bytes(build(packed, b""))
    switches = ("-inul", f"-p{OLD_PASSWORD}")
    plain = subprocess.run([unrar, "p", *switches, archive], capture_output=True, check=False)
    archive.write_bytes(build(packed, plain.stdout))
    run(unrar, "t", *switches, str(archive), folder=HERE)


def write_seeds() -> None:
    """A seed is the volumes of a set end to end, then the fuzzer's byte of options."""
    sets: dict[str, bytes] = {}
    for path in sorted(HERE.glob("rar*"), key=lambda path: (path.suffix != ".rar", path.name)):
        name = path.name.split(".")[0]
        sets[name] = sets.get(name, b"") + path.read_bytes()
    for name, content in sets.items():
        container = {b"RE~^": "rar14", b"Rar!": "rar5" if content[6] else "rar4"}[content[:4]]
        folder = HERE.parent / "fuzz" / f"{container}_container"
        if "-password" not in name and "headers" not in name and "encrypted" not in name:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"seed-{name}").write_bytes(content + b"\0")


def main() -> None:
    if len(sys.argv) != 2 or not shutil.which(Path(sys.argv[1], "rar")):
        sys.exit(__doc__)
    peers = Path(sys.argv[1]).resolve()
    for old in HERE.glob("rar*"):
        old.unlink()
    write_with_rar("rar5", peers / "rar", "-ma5")
    write_with_rar("rar4", peers / "rar6", "-ma4")
    write_with_old_cipher("rar14", encrypted_rar14, peers / "unrar")
    write_with_old_cipher("rar15", lambda *data: encrypted_rar4(15, *data), peers / "unrar")
    write_with_old_cipher("rar20", lambda *data: encrypted_rar4(20, *data), peers / "unrar")
    write_seeds()


if __name__ == "__main__":
    main()
