"""Time, memory, descriptors and signals, and batches that must act as their archives one by one."""

import contextlib
import json
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import FEW, PROJECT, Dialogue, files_in, run
from rar5_writer import encrypted_member, link, member, write_archive


@pytest.fixture
def endless():
    """Its second member's key would take days."""
    write_archive("endless.rar", member("a", b"first"), encrypted_member("b", log2_rounds=40))
    return f"-pany --max-key-rounds={2**40} endless.rar"


def test_timeout_ends_an_archive_and_the_next_goes_on(endless):
    done = run(f"x --json --batch --timeout=1 {endless} stored.rar o/")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["status"] for each in records if each["record"] == "archive"] == [
        "timed_out",
        "ok",
    ]
    assert done.returncode == 2
    assert files_in("o") == FEW | {"a": b"first"}


@pytest.mark.parametrize("arguments", ["pipe.rar", "-si -"])
def test_timeout_covers_input_that_never_comes(arguments):
    os.mkfifo("pipe.rar")
    with Dialogue(f"t --timeout=0.1 {arguments}") as dialogue:
        code, text = dialogue.finish()
    assert code == 2
    assert "--timeout" in text


@pytest.mark.parametrize("option", ["--timeout=0", "--timeout=1s", "--max-memory=1M"])
def test_senseless_limits_are_usage_errors(option):
    assert run(f"t {option} stored.rar").returncode == 7


def test_the_least_memory_extracts_ordinary_archives():
    assert run("t --max-memory=16M --batch solid.rar old.rar set.part1.rar").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cue"),
    [
        ("{endless} o/", "a   "),
        ("secret.rar o/", "echoed) for "),
        ("-vp set.part1.rar o/", "[Q]uit "),
        ("--batch stored.rar pipe.rar o/", "stored.rar"),
    ],
)
def test_a_first_signal_stops_it_wherever_it_waits(endless, arguments, cue):
    os.mkfifo("pipe.rar")
    with Dialogue("x -idp " + arguments.format(endless=endless)) as dialogue:
        dialogue.read_until(cue)
        dialogue.process.send_signal(signal.SIGTERM)
        assert dialogue.finish()[0] == 255
    assert not list(Path().rglob(".gunrar-*"))


def test_any_signal_is_put_off_until_hidden_files_are_gone(endless):
    # The second "a" waits under a hidden name for its turn, which never comes.
    members = (encrypted_member("a", log2_rounds=40), member("a", b"parked"))
    write_archive("endless.rar", *members)
    with Dialogue(f"x -y --threads=2 {endless} o/") as dialogue:
        while not list(Path().glob("o/.gunrar-*")):
            assert dialogue.process.poll() is None
        dialogue.process.send_signal(signal.SIGUSR1)
        dialogue.process.send_signal(signal.SIGTERM)
        assert dialogue.finish()[0] in (-signal.SIGUSR1, 255)
    assert not list(Path().glob("o/.gunrar-*"))


def count_workers(pid):
    """Other threads do not compute, and a sanitizer adds one of its own."""
    count = 0
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):  # it has just ended
            count += (thread / "comm").read_text() == "gunrar-worker\n"
    return count


def try_wrong_passwords(switch, count):
    """Yields how many workers the command has, for as long as it is listing."""
    Path("list").write_text("".join(f"wrong{number}\n" for number in range(count)))
    archive = PROJECT / "testdata/recovery/record5-hidden.rar"
    process = Dialogue(f"l {switch} --password-list=list {archive}").process
    try:
        while process.poll() is None:
            yield count_workers(process.pid)
            time.sleep(0.001)
    finally:
        process.kill()
        process.communicate()


def test_opening_keeps_to_the_threads_that_are_asked_for():
    # The calling thread is one of them.
    assert max(try_wrong_passwords("-mt1", 20)) == 0
    assert max(try_wrong_passwords("-mt4", 20)) <= 3
    assert 3 in try_wrong_passwords("-mt4", 1000)


def test_32_descriptors_are_enough():
    for name in ("1.rar", "2.rar"):
        write_archive(name, *(member(f"{name}/{i}/{i}/f", b"x") for i in range(200)))
    done = run(
        "x --threads=16 --batch 1.rar 2.rar set.part1.rar o/",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert done.returncode == 0
    assert len(files_in("o")) > 400


@pytest.mark.parametrize("switch", ["-y", "-o-", "-or"])
def test_a_batch_leaves_what_its_archives_would_one_by_one(switch):
    filler = [member(f"fill/{i}", b"x") for i in range(500)]
    write_archive("1.rar", *filler, member("x/inner", b"1"), member("y", b"1"), link("z", "x"))
    write_archive("2.rar", member("x", b"2"), member("y", b"2"), member("z/through", b"2"))
    codes = [run(f"x {switch} {name} single/").returncode for name in ("1.rar", "2.rar")]
    assert run(f"x {switch} --batch 1.rar 2.rar batch/").returncode == max(codes)
    assert files_in("batch") == files_in("single")


def test_a_batch_opens_an_archive_only_after_an_earlier_one_has_written_it():
    shutil.copy("plain.rar", "inner.rar")
    filler = [member(f"fill/{i}", b"x") for i in range(500)]
    write_archive("outer.rar", *filler, member("inner.rar", Path("stored.rar").read_bytes()))
    done = run("x -y --json --batch outer.rar inner.rar")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    inner = [each for each in records if each["archive"] == "inner.rar" and "type" in each]
    assert {each["name"] for each in inner if each["type"] == "file"} == set(FEW)
