"""What is not verified, not found or not finished is never passed off as done."""

import json
from pathlib import Path

import pytest
from harness import PASSWORD, PROJECT, files_in, run
from rar5_writer import FILE_COPY, link, member, member_without_checksum, write_archive


def test_a_member_with_no_checksum_is_not_called_ok():
    unverified = member_without_checksum("bare", b"abc")
    write_archive("a.rar", unverified, link("copy", "bare", FILE_COPY), member("summed", b"x"))
    for command in ("t -idp a.rar", "x -idp a.rar"):
        done = run(command)
        marks = [line.split()[-1] for line in done.stdout.splitlines() if line.endswith(b" ")]
        assert (done.returncode, marks) == (0, [b"?", b"?", b"OK"])
    records = map(json.loads, run("t --json a.rar").stdout.splitlines())
    assert [record["status"] for record in records] == ["unverified", "unverified", "ok", "ok"]


def test_the_short_checksum_of_rar_14_counts():
    done = run(f"t --json -p{PASSWORD} {PROJECT}/testdata/containers/rar14-cipher.rar")
    assert {json.loads(line)["status"] for line in done.stdout.splitlines()} == {"ok"}
