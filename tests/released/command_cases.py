"""Command lines that use every released switch and option and reach the released exit codes.

usage: command_cases.py GUNRAR      records what that command does in command.json
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parents[1] / "testdata/cli"
RECORD = HERE / "command.json"

SWITCHES = """-y -o+ -o- -or -o -f -u -kb -x*.log -x@names -n*.txt -n@names -sl1k -sm1k -ver -ver1
    -@ -@+ -opo -ad -ad1 -ad2 -apd -ep4d -ep -ep1 -cl -cu -ai -tsm- -tsa -ts -ts- -ol- -ol -pany -p-
    -r -r- -v -vp -mdx8g -md8g -mt2 -idcdnpq -c- -ierr -inul -iver -? -scul -scf -cfg- -dh -oh -ri1
    --backend=auto --backend=cpu --batch --device=0 --threads=2 --stats --keep-setuid --help -h
    --version --password-file=names --max-output=1G --max-members=99 --max-ratio=9999
    --max-dictionary=1G --max-key-rounds=99999 --gpu-workspace=256M --gpu-dictionary=1G
    --pinned-memory=64M -ta20200101 -tb20990101 -tn1d -to1d -ep2 -ep3 -ola -ow -hpany -r0 -ag -me
    -ilog -m5 -s -qo -w --password-list=names --repair --charset=CP932 --max-memory=64M
    --max-spool=1M --timeout=100"""
COMMANDS = "x e t p r l v lb vb lt vt lta vta"
JSON_CASES = """x stored.rar o/; l comment.rar; t --stats solid.rar; x links.rar o/; l old.rar;
    x set.part1.rar o/; t -p- secret.rar; t -pwrong hidden.rar; t cut.rar; t text.rar; t absent.rar;
    t damaged.rar; x -o- stored.rar used/; t --max-output=1 plain.rar; t lone.part1.rar;
    t --password-list=passwords hidden.rar; t --repair mendable.rar; r mendable.rar"""
CASES = [
    *(f"x {switch} stored.rar" for switch in SWITCHES.split()),
    *(f"{command} plain.rar" for command in COMMANDS.split()),
    *(f"{case.strip()} --json" for case in JSON_CASES.split(";")),
    "plain.rar",
    "info",
    "x stored.rar used/",
    "x stored.rar names/",
    "x stored.rar nothing",
    "x -unknown stored.rar",
    "t -si -",
    "t folder.rar",
    "t -p secret.rar",
]


def prepare(folder: Path) -> None:
    for archive in FIXTURES.glob("*.r[a0-9][r0-9]"):
        shutil.copy(archive, folder)
    stored = (folder / "stored.rar").read_bytes()
    middle = len(stored) // 2
    (folder / "cut.rar").write_bytes(stored[:middle])
    (folder / "damaged.rar").write_bytes(stored[:middle] + b"\xff\xfe" + stored[middle + 2 :])
    (folder / "text.rar").write_text("This is no archive.\n")
    (folder / "names").write_text("a.txt\n")
    (folder / "passwords").write_text("wrong\nsésame\n", "utf-8")
    mendable = bytearray((FIXTURES.parent / "recovery/record5.rar").read_bytes())
    mendable[300] ^= 1
    (folder / "mendable.rar").write_bytes(mendable)
    (folder / "folder.rar").mkdir()
    (folder / "used").mkdir()
    (folder / "used/a.txt").write_text("mine")
    shutil.copy(folder / "set.part1.rar", folder / "lone.part1.rar")


def fields_of(record: dict[str, object], prefix: str = "") -> set[str]:
    """Each field with its type, or with its value where programs switch on that."""
    fields = set()
    for name, value in record.items():
        if isinstance(value, dict):
            fields |= fields_of(value, f"{prefix}{name}.")
        else:
            is_enum = name in ("record", "status", "type", "format")
            fields.add(f"{prefix}{name}: {value if is_enum else type(value).__name__}")
    return fields


def observe(program: Path, case: str) -> tuple[int, set[str]]:
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        done = subprocess.run(
            [program, *shlex.split(case)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            start_new_session=True,
            check=False,
        )
    records = [json.loads(line) for line in done.stdout.splitlines()] if "--json" in case else []
    fields = (fields_of(record, f"{record['record']}.") for record in records)
    return done.returncode, set().union(*fields)


def main(program: Path) -> None:
    outcomes = ((case, *observe(program, case)) for case in CASES)
    lines = (
        f"{json.dumps(case)}: {json.dumps([code, *sorted(fields)])}"
        for case, code, fields in outcomes
    )
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
