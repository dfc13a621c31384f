"""Archives for the tests, and what they hold."""

import hashlib
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
DATA = PROJECT / "testdata"
SAMPLE = DATA / "sample.rar"
FILES = {
    name: text.encode() for name, text in runpy.run_path(DATA / "make_sample.py")["FILES"].items()
}
# What every archive in testdata/rar5 holds.
SUMS = dict(
    line.split()[::-1] for line in (DATA / "rar5/originals.sha256").read_text().splitlines()
)
SOLID, MIXED, ENCRYPTED = (DATA / f"rar5/{name}.rar" for name in ("solid", "mixed", "encrypted"))
VOLUMES = sorted(DATA.glob("cli/set.part*.rar"))

writer = type("writer", (), runpy.run_path(PROJECT / "tests/cli/rar5_writer.py"))


def sums_of(pairs):
    return {name: hashlib.sha256(data).hexdigest() for name, data in pairs}


def with_one_bad_member(path):
    members = [writer.member("a", b"one"), writer.member("bad", b"two", crc=1)]
    writer.write_archive(path, *members, writer.member("c", b"three"))
    return path


def slow_archive(path):
    """Its one member's key takes seconds for each password."""
    writer.write_archive(path, writer.encrypted_member("slow", 24))
    return path


def script(source, *arguments):
    line = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
