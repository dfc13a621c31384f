#!/usr/bin/env python3
"""Make the RAR5 fixtures beside this script, and the RAR5 fuzzers' seeds, from generated content.

usage: make_fixtures.py PATH_TO_RAR
"""

import hashlib
import math
import random
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
SWITCHES = {
    "mixed": ["-m3"],
    "solid": ["-m5", "-s"],
    "blake2": ["-m1", "-htb"],
    "encrypted": ["-s", "-psecret"],
}


def text(rng: random.Random, words: int) -> bytes:
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(300)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    return " ".join(rng.choices(vocabulary, weights, k=words)).encode()


def code(rng: random.Random, calls: int) -> bytes:
    """Calls to a few functions, which is what makes RAR choose its x86 filter."""
    program = bytearray(b"\x7fELF")
    for _ in range(calls):
        program += rng.choice([b"\x55\x48\x89\xe5", b"\x48\x89\xc7", b"\x31\xc0", b"\x8b\x45\xfc"])
        program += b"\xe8" + struct.pack("<i", rng.randrange(16) * 4096 - len(program) - 5)
    return bytes(program)


def wave(samples: int) -> bytes:
    return bytes(int(127 + 99 * math.sin(i // 3 / (40 + 9 * (i % 3)))) for i in range(samples))


def varint(archive: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (archive[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if archive[at - 1] < 128:
            return value, at


def packed_members(archive: bytes) -> Iterator[bytes]:
    at = 8
    while at < len(archive):
        size, fields = varint(archive, at + 4)
        at = fields + size
        kind, fields = varint(archive, fields)
        flags, fields = varint(archive, fields)
        if flags & 1:
            _, fields = varint(archive, fields)
        data_size = varint(archive, fields)[0] if flags & 2 else 0
        if kind == 2:
            yield archive[at : at + data_size]
        at += data_size


def pack(rar: str, archive: Path, switches: list[str], files: dict[str, bytes]) -> None:
    archive.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        subprocess.run(
            [rar, "a", "-idq", "-ds", "-qo-", *switches, archive, *files], cwd=folder, check=True
        )


def main(rar: str) -> None:
    rng = random.Random(1)
    files = {
        "1-text": text(rng, 25_000),
        "2-code": code(rng, 9000),
        "3-wave": wave(90_001),
        "4-noise": rng.randbytes(2000),
        "5-zeros": bytes(300_000),
        "6-byte": b"x",
    }
    for name, switches in SWITCHES.items():
        pack(rar, HERE / f"{name}.rar", switches, files)
    sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    (HERE / "originals.sha256").write_text("".join(sums))

    seeds = {
        "text": (["-m3"], {"a": text(rng, 300), "b": text(rng, 100)}),
        "x86": (["-mce+"], {"a": code(rng, 300)}),
        "delta": (["-mc3d+"], {"a": wave(3001)}),
        "runs": (["-m5"], {"a": bytes(20_000), "b": b"", "c": b"abc" * 3000}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (switches, contents) in seeds.items():
            archive = Path(folder, "seed.rar")
            pack(rar, archive, ["-s", *switches], contents)
            seed = HERE.parent / "fuzz" / "rar5_stream" / name
            seed.parent.mkdir(parents=True, exist_ok=True)
            seed.write_bytes(b"\0" + b"".join(packed_members(archive.read_bytes())))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
