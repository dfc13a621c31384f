#!/usr/bin/env python3
"""Run clang-tidy on all cores.

usage: tidy.py CLANG_TIDY BUILD_FOLDER FILE...
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def tidy(program: str, database: str, file: Path) -> bool:
    done = subprocess.run(
        [program, "--quiet", "-p", database, file], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout, done.stderr, sep="", flush=True)
    return done.returncode == 0


def main(program: str, build: Path, files: list[Path]) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    # One command for each file, and none of nvcc's: a file without one borrows its neighbour's.
    by_file = {Path(each["file"]): each for each in commands if not each["file"].endswith(".cu")}
    if not any(each["file"].endswith(".cu") for each in commands):
        unbuilt = [f for f in files if f not in by_file and "cuda" in f.read_text().lower()]
        for file in unbuilt:
            print(f"clang-tidy skipped {file}: it may need CUDA, which this build lacks")
        files = [file for file in files if file not in unbuilt]

    # The largest first, so that none of them runs alone at the end.
    files.sort(key=lambda file: -file.stat().st_size)
    with (
        tempfile.TemporaryDirectory() as database,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        Path(database, "compile_commands.json").write_text(json.dumps(list(by_file.values())))
        passed = sum(pool.map(lambda file: tidy(program, database, file), files))
    print(f"clang-tidy: {passed} of {len(files)} files passed")
    return 0 if passed == len(files) else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), [Path(f).resolve() for f in sys.argv[3:]]))
