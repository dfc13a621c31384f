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
    archive = PROJECT / "testdata/containers/rar14-cipher.rar"
    done = run(f"t --json '-pover a block long, odd size' {archive}")
    assert {json.loads(line)["status"] for line in done.stdout.splitlines()} == {"ok"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"absent", b"absent from names\n"),
        (b"d\\b.log", b"backslash"),
        ("u\u0308 n\u0303.txt".encode(), b"NFD"),
        ("ü ñ.txt".encode("cp1252"), b"not UTF-8"),
    ],
)
def test_a_line_of_a_list_that_matches_nothing_is_reported(line, cause):
    Path("names").write_bytes(b"d/sub\r\nd/sub/*.txt\r\n" + line + b"\r\n")
    for command, code in [("x @names", 10), ("t -n@names", 10), ("t -x@names", 0), ("l @names", 0)]:
        done = run(command.replace(" ", " plain.rar ") + " o/")
        assert (done.returncode, cause in done.stderr) == (code, True), command
        assert done.stderr.count(b"No member matches") == 1
        assert b"All OK" not in done.stdout or code == 0
    assert list(files_in("o")) == ["d/sub/c.txt"]


def test_a_typed_mask_that_matches_nothing_is_reported_with_unrars_exit_code():
    done = run("t plain.rar d/b.log '*.absent'")
    assert (done.returncode, done.stderr) == (0, b"No member matches *.absent\n")
    done = run("t plain.rar '-x*.absent' -x./d/sub/ '-x*/b.log'")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"No member matches") == 1


def test_a_mask_needs_to_match_in_only_one_archive_of_a_batch():
    write_archive("1.rar", member("one"))
    write_archive("2.rar", member("two"))
    Path("names").write_text("one\ntwo\n")
    done = run("t '?.rar' @names")
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("use", ["plain.rar @", "hidden.rar --password-file="])
def test_utf16_needs_a_mark_or_the_switch(use):
    text = "d/b.log\r\n" if "@" in use else f"{PASSWORD}\r\n"
    Path("file").write_bytes(text.encode("utf-16-le"))
    done = run(f"t -idq {use}file")
    assert (done.returncode, b"UTF-8" in done.stderr) == (7, True)
    assert run(f"t -scu {use}file").returncode == 0
    Path("file").write_bytes(f"\ufeff{text}".encode("utf-16-be"))
    assert run(f"t {use}file").returncode == 0


@pytest.mark.parametrize("option", ["--password-file", "--password-list"])
@pytest.mark.parametrize("command", ["t", "l", "t --json"])
def test_a_password_that_is_not_utf8_is_named_as_the_cause(option, command):
    Path("key").write_bytes("Grüße\r\n".encode("cp1252"))
    done = run(f"{command} {option}=key hidden.rar")
    assert (done.returncode, b"line 1 of key is not UTF-8" in done.stderr) == (11, True)
    assert run(f"{command} {option}=key plain.rar").stderr == b""
    for text, cause in [(PASSWORD + " ", b"a blank"), ("se\u0301same", b"NFD")]:
        Path("key").write_text(text, encoding="utf-8")
        assert cause in run(f"{command} {option}=key hidden.rar").stderr
