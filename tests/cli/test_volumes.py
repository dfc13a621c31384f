"""Volumes that arrive late, and volumes that have lost their names."""

import signal
from pathlib import Path

import pytest
from harness import FILES, Dialogue, files_in, run

PROMPT = "[C]ontinue, [Q]uit "


@pytest.fixture
def later_volumes():
    """Takes away all volumes but the first."""
    volumes = {path: path.read_bytes() for path in sorted(Path().glob("set.part*.rar"))[1:]}
    for path in volumes:
        path.unlink()
    return volumes


@pytest.mark.parametrize(
    ("switches", "answer"), [("-idp -scf -o+ -ai -p-", "C"), ("-y -p- -o+", "")]
)
def test_no_volume_is_read_before_the_answer(later_volumes, switches, answer):
    for path, content in later_volumes.items():
        path.write_bytes(content[:40])
    with Dialogue(f"x -vp {switches} set.part1.rar o/") as dialogue:
        for path, content in later_volumes.items():
            assert (
                dialogue.read_until(PROMPT).splitlines()[-1] == f"Insert disk with {path} {PROMPT}"
            )
            path.unlink()
            path.write_bytes(content)
            dialogue.answer(answer)
            dialogue.read_until(f"\nExtracting from {path}\n")
        code, rest = dialogue.finish()
    assert (code, rest.splitlines()[-1]) == (0, "All OK")
    assert files_in("o") == FILES


def test_members_are_finished_while_later_volumes_are_absent(later_volumes):
    second = next(iter(later_volumes))
    with Dialogue("x -vp -idp set.part1.rar o/") as dialogue:
        assert " OK \nExtracting  o/noise.bin" in dialogue.read_until(PROMPT)
        assert files_in("o") == {"a.txt": FILES["a.txt"]}
        dialogue.answer("C")
        assert f"Insert disk with {second}" in dialogue.read_until(PROMPT)
        dialogue.answer("Q")
        code, rest = dialogue.finish()
    assert code == 3
    assert f"\nCannot find volume {second}\n" in rest
    assert files_in("o") == {"a.txt": FILES["a.txt"]}


@pytest.mark.parametrize(
    ("sent", "expected_code"),
    [(signal.SIGINT, 255), (signal.SIGTERM, 255), (signal.SIGKILL, -signal.SIGKILL)],
)
def test_a_signal_in_mid_member_loses_nothing(sent, expected_code):
    Path("o").mkdir()
    Path("o/noise.bin").write_bytes(b"mine")
    with Dialogue("x -vp -y set.part1.rar o/") as dialogue:
        dialogue.read_until(PROMPT)
        dialogue.process.send_signal(sent)
        code, rest = dialogue.finish()
    assert code == expected_code
    assert "All OK" not in rest
    left = files_in("o")
    if sent == signal.SIGKILL:
        left = {name: data for name, data in left.items() if not name.startswith(".gunrar-")}
    assert left == {"a.txt": FILES["a.txt"], "noise.bin": b"mine"}


@pytest.mark.parametrize("command", ["x", ""])
@pytest.mark.parametrize("pattern", ["set.part*.rar", "old-set.r*"])
def test_scrambled_names_are_ordered_by_their_headers(command, pattern):
    names = [
        str(path.rename(f"{(place * 5 + 3) % 7}f3a"))
        for place, path in enumerate(sorted(Path().glob(pattern)))
    ]
    done = run(f"{command} {' '.join(sorted(names))} o/")
    assert done.returncode == 0, done.stderr
    assert files_in("o") == FILES
    assert set(FILES) <= set(run(f"lb {' '.join(sorted(names))}").stdout.decode().splitlines())


def test_a_set_that_the_shell_expanded_is_extracted_once():
    done = run(f"x {' '.join(map(str, Path().glob('set.part*.rar')))} o/")
    assert (done.returncode, done.stdout.count(b"Extracting from set.part1.rar")) == (0, 1)
    assert files_in("o") == FILES


def test_a_later_volume_starts_from_the_first():
    assert run("x set.part3.rar o/").returncode == 0
    assert files_in("o") == FILES


def test_a_lost_first_volume_is_a_warning_and_the_rest_is_extracted():
    Path("set.part1.rar").unlink()
    done = run("x set.part2.rar o/")
    assert done.returncode == 6
    assert b"WARNING: You need to start extraction from a previous volume" in done.stderr
    assert files_in("o")["d/sub/c.txt"] == FILES["d/sub/c.txt"]
