"""Hostile names, links and comments, and machines that fail."""

import json
import os
import re
import resource
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from harness import FEW, GUNRAR, PATIENCE_SECONDS, Dialogue, files_in, run
from rar5_writer import FILE_COPY, HARD_LINK, comment, link, member, write_archive

NASTY_NAMES = [
    b"a\nAll OK",
    b"b\rAll OK",
    b"c\x1b[2J\x07\x08\x7f",
    b"d\x9b31m\xff",
    "e\u009b\u2028All OK\u202e".encode(),
    b"All OK",
    b"  All OK",
]


@pytest.fixture
def nasty():
    write_archive(
        "nasty.rar",
        comment(b"hello\r\nAll OK\n\x1b]0;title\x07"),
        *(member(name, b"x") for name in NASTY_NAMES),
        *(member(name + b"2", b"x", crc=0) for name in NASTY_NAMES),
        link("link", b"/\x1b[0m\nAll OK"),
    )


@pytest.mark.usefixtures("nasty")
@pytest.mark.parametrize("command", ["x -idp", "t -idp", "l", "vt"])
def test_names_and_comments_stay_text(command):
    text = run(f"{command} nasty.rar o/", stderr=subprocess.STDOUT).stdout.decode()
    assert "a\\x0aAll OK" in text
    assert "| hello\n" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]", text)
    assert not any(line.strip().startswith("All OK") for line in text.splitlines())


@pytest.mark.usefixtures("nasty")
@pytest.mark.parametrize("command", ["x", "t", "l"])
def test_json_is_valid_for_any_bytes(command):
    output = run(f"{command} --json nasty.rar o/").stdout
    assert re.fullmatch(rb"[ -~\n]*", output)
    names = [json.loads(line).get("name") for line in output.splitlines()]
    assert names[: len(NASTY_NAMES)] == [name.decode(errors="replace") for name in NASTY_NAMES]


@pytest.mark.usefixtures("nasty")
def test_files_get_their_true_names():
    run("x nasty.rar o/")
    assert sorted(os.listdir(b"o")) == sorted(NASTY_NAMES)


@pytest.mark.parametrize("switches", ["-y", "", "-cl", "-apd", "-or"])
def test_nothing_outside_the_destination_is_touched(work_folder, switches):
    Path("box/o").mkdir(parents=True)
    Path("box/secret").write_bytes(b"secret")
    Path("box/o/out").symlink_to(work_folder / "box")
    write_archive(
        "evil.rar",
        member("../secret", b"evil"),
        member("d/../../secret", b"evil"),
        member("out/secret", b"evil"),
        link("up", ".."),
        link("absolute", str(work_folder / "box")),
        link("hard", "../secret", HARD_LINK),
        link("copy", str(work_folder / "box/secret"), FILE_COPY),
        member("good", b"good"),
    )
    done = run(f"x -idp {switches} evil.rar box/o/")
    assert done.returncode not in (0, 255)
    assert b"ERROR: evil.rar: ../secret: " in done.stderr
    assert sorted(os.listdir("box")) == ["o", "secret"]
    assert sorted(os.listdir("box/o")) == ["good", "out"]
    assert Path("box/secret").read_bytes() == b"secret"


def test_an_archive_named_with_dots_gets_a_folder_inside_the_destination():
    Path("stored.rar").rename("...rar")
    assert run("x -ad ...rar o/").returncode == 0
    assert files_in("o/_..") == FEW


def test_setuid_needs_its_option():
    write_archive("s.rar", member("tool", b"x", mode=0o104755))
    run("x s.rar o/")
    run("x --keep-setuid s.rar p/")
    assert [stat.S_IMODE(Path(root, "tool").stat().st_mode) for root in "op"] == [0o755, 0o4755]


def test_a_damaged_member_does_not_replace_a_file():
    write_archive("bad.rar", member("a", b"new", crc=0), member("b", b"good"))
    Path("o").mkdir()
    Path("o/a").write_bytes(b"mine")
    done = run("x -y bad.rar o/")
    assert done.returncode == 3
    assert b"bad.rar: a: " in done.stderr
    assert files_in("o") == {"a": b"mine", "b": b"good"}


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    ("switches", "typed", "code"), [("-y", b"", 5), ("", b"A\n", 5), ("", b"", 255)]
)
def test_a_failed_write_aborts_and_leaves_no_part(switches, typed, code):
    done = run(f"x {switches} stored.rar a.txt o/", typed, preexec_fn=limit_file_size)
    assert done.returncode == code
    assert b"Write error in the file o/a.txt\nFile too large\n" in done.stderr
    assert done.stdout.endswith(b"Program aborted\n")
    assert files_in("o") == {}


def test_a_failed_write_can_be_retried():
    with Dialogue("x -idp stored.rar o/", preexec_fn=limit_file_size) as dialogue:
        dialogue.read_until("Write error in the file o/a.txt [R]etry, [A]bort ")
        resource.prlimit(dialogue.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        dialogue.answer("R")
        code, rest = dialogue.finish()
    assert (code, rest.splitlines()[-1]) == (0, "All OK")
    assert files_in("o") == FEW


@pytest.mark.parametrize("command", ["p", "l", "t --json"])
def test_a_closed_pipe_ends_it_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(f"{command} plain.rar", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_printing_to_a_full_disk_is_an_error():
    with Path("printed").open("wb") as printed:
        done = run("p plain.rar", stdout=printed, preexec_fn=limit_file_size)
    assert done.returncode == 5
    assert b"Write error" in done.stderr


@pytest.mark.parametrize("arguments", ["secret.rar o/", "-vp set.part1.rar o/", "plain.rar used/"])
def test_no_prompt_hangs_with_every_stream_closed(arguments):
    run("x plain.rar used/")
    done = subprocess.run(
        ["/bin/sh", "-c", f'exec "$0" x {arguments} <&- >&- 2>&-', GUNRAR],
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert done.returncode == 255
