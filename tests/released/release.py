"""The release, as git has it, and the build that is compared with it."""

import os
import subprocess
from pathlib import Path

COMMIT = "75dcf23"
PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GUNRAR_BUILD", PROJECT / "build")).resolve()


def run(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def check_out(folder: Path, *paths: str) -> None:
    """Writes the release's version of these files and folders under `folder`."""
    run("git", "archive", "--output", folder / "release.tar", COMMIT, *paths)
    run("tar", "--extract", "--file", folder / "release.tar", "--directory", folder)
