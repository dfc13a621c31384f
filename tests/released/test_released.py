"""The current build, in build/ or $GUNRAR_BUILD, against what the release promised."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from command_cases import CASES, HERE, RECORD, observe

PROJECT = HERE.parents[1]
BUILD = Path(os.environ.get("GUNRAR_BUILD", PROJECT / "build")).resolve()
RELEASED_HEADER = (HERE / "include/gunrar/gunrar.h").read_text()
CURRENT_HEADER = (PROJECT / "include/gunrar/gunrar.h").read_text()

# libabigail then passes over every other change to a struct that has grown, which is why the
# layouts are also compared field by field.
MAY_GROW = """[suppress_type]
  type_kind = struct
  name_regexp = ^gunrar_(source|open_options|archive_info|entry|context_options|device_info|result|job_options|job_stats)$
  has_data_member_inserted_at = end
"""  # noqa: E501


def run(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def without_comments(header: str) -> str:
    return re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)


def describe_abi(header: str, folder: Path) -> Path:
    """A library of empty functions, whose debug information is the header's whole interface."""
    folder.mkdir()
    prototypes = re.findall(r"^GUNRAR_API [^;]*", without_comments(header), re.MULTILINE)
    source, library = folder / "abi.c", folder / "libgunrar.so"
    source.write_text(header + "".join(f"{prototype} {{}}\n" for prototype in prototypes))
    run("cc", "-g", "-w", "-shared", "-fPIC", source, "-o", library)
    return library


def layout_of(header: str, folder: Path) -> str:
    """The place and size of every released field, and the value of every released constant."""
    released = without_comments(RELEASED_HEADER)
    lines = []
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", released, re.DOTALL):
        simple = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", body)
        for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", simple):
            size = f"sizeof((({name}*)0)->{field})"
            lines.append(f'printf("{name}.{field} %zu %zu\\n", offsetof({name}, {field}), {size});')
    for name in re.findall(r"\b(GUNRAR_\w+) =", released):
        lines.append(f'printf("{name} %d\\n", {name});')
    source, program = folder / "layout.c", folder / "layout"
    source.write_text(f"{header}#include <stdio.h>\nint main(void) {{{''.join(lines)}}}\n")
    run("cc", source, "-o", program)
    return run(program)


def is_compatible(header: str, folder: Path) -> bool:
    (folder / "may-grow").write_text(MAY_GROW)
    old, new = describe_abi(RELEASED_HEADER, folder / "old"), describe_abi(header, folder / "new")
    options = ["--no-added-syms", "--suppressions", folder / "may-grow"]
    compared = subprocess.run(["abidiff", *map(str, options), old, new], check=False)
    same_layout = layout_of(RELEASED_HEADER, old.parent) == layout_of(header, new.parent)
    return compared.returncode == 0 and same_layout


def test_the_abi_has_only_grown(tmp_path: Path) -> None:
    assert is_compatible(CURRENT_HEADER, tmp_path)
    exported = run("nm", "--dynamic", "--defined-only", BUILD / "libgunrar.so.0").split()
    functions = re.findall(r"^GUNRAR_API [^(;]*\b(gunrar_\w+)\(", RELEASED_HEADER, re.MULTILINE)
    assert functions
    assert set(functions) <= set(exported)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("uint64_t timeout_ms);", "uint32_t timeout_ms);"),
        ("GUNRAR_API void gunrar_job_cancel(gunrar_job* job);", ""),
        ("GUNRAR_JOB_KEEP_SETUID = 16", "GUNRAR_JOB_KEEP_SETUID = 128"),
        ("  uint64_t max_dictionary; ", "  uint64_t inserted, max_dictionary; "),
        ("} gunrar_buffer;", "int added; } gunrar_buffer;"),
    ],
)
def test_the_comparison_sees_a_break(tmp_path: Path, before: str, after: str) -> None:
    assert before in CURRENT_HEADER
    assert not is_compatible(CURRENT_HEADER.replace(before, after), tmp_path)


@pytest.mark.parametrize("headers", [HERE / "include", PROJECT / "include"], ids=["old", "new"])
def test_the_released_examples_run_on_this_library(tmp_path: Path, headers: Path) -> None:
    linking = (f"-I{headers}", f"-L{BUILD}", "-lgunrar", f"-Wl,-rpath,{BUILD}")
    run("cc", HERE / "examples/extract.c", "-o", tmp_path / "extract", *linking)
    worker = HERE / "examples/batch_worker.cpp"
    run("c++", "-std=c++20", worker, "-o", tmp_path / "batch_worker", *linking)
    # The script also runs an example that is newer than the release, and so needs today's headers.
    newer = PROJECT / "examples/cat_member.c"
    run("cc", newer, "-o", tmp_path / "cat_member", f"-I{PROJECT / 'include'}", *linking)
    run(PROJECT / "tests/examples/run", tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_the_command_keeps_its_exit_code_and_fields(case: str) -> None:
    code, *fields = json.loads(RECORD.read_text())[case]
    new_code, new_fields = observe(BUILD / "gunrar", case)
    assert new_code == code
    assert set(fields) <= new_fields
