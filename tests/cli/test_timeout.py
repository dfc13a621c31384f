"""--timeout ends the command whatever holds it up."""

import json
import os
import shlex
import subprocess

import pytest
from harness import ENVIRONMENT, GUNRAR, PATIENCE_SECONDS, Dialogue, run
from rar5_writer import member, write_archive


@pytest.mark.parametrize(
    "arguments",
    [
        "t hidden.rar",
        "l hidden.rar",
        "x plain.rar o/",
        "x -vp set.part1.rar v/",
        "t plain.rar @",
        "t --password-file=fifo hidden.rar",
        "l fifo",
        "r fifo",
        "l -si -",
        "r -si -",
    ],
)
def test_input_that_never_comes(arguments):
    os.mkfifo("fifo")
    assert run("x plain.rar o/").returncode == 0
    with Dialogue(f"--timeout=0.1 {arguments}") as dialogue:
        code, text = dialogue.finish()
    assert (code, "the time ran out" in text) == (2, True), text


@pytest.mark.parametrize("command", ["p", "lt", "t --json", "x"])
def test_output_that_is_never_read(command):
    write_archive("a.rar", *(member(f"{number:0200}", bytes(300)) for number in range(1000)))
    words = [GUNRAR, *shlex.split(command), "--timeout=0.5", "a.rar"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=ENVIRONMENT, **pipes) as process:
        assert process.wait(PATIENCE_SECONDS) == 2
        assert b"the time ran out" in process.stderr.read()


@pytest.mark.parametrize("command", ["l", "t"])
def test_json_does_not_call_an_unfinished_archive_ok(command):
    write_archive("a.rar", member("first", b"1"), member("second", b"2"))
    with (
        Dialogue(f"{command} --json -inul --timeout=0.3 -si -") as dialogue,
        open("a.rar", "rb") as start,
    ):
        dialogue.process.stdin.write(start.read()[:-20])
        code, text = dialogue.finish()
    assert (code, json.loads(text.splitlines()[-1])["status"]) == (2, "timed_out")
