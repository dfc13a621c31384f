"""What scripts/release has put in dist/. `scripts/test dist` fetches the tools that these use."""

import os
import re
import runpy
import shutil
import zipfile
from pathlib import Path

import pytest
from installed import (
    PROJECT,
    QUICK_BUILD,
    SAMPLE,
    assert_complete,
    assert_holds_sample,
    assert_runs_readme,
    needed_libraries,
    only,
    run,
)

DIST = PROJECT / "dist"
TOOLS = PROJECT / "build/dist"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-x86-64\.so\.2")
BUNDLED = ("libssl", "zlib", "libdeflate", "liblzma", "nlohmann", "Highway")


def assert_needs_only_glibc_2_28(binary: Path) -> None:
    allowed = {"libgunrar.so.0", *(["libgcc_s.so.1"] if binary.name.startswith("_native") else [])}
    needed = [name for name in needed_libraries(binary) if name not in allowed]
    assert all(GLIBC.fullmatch(name) for name in needed), needed
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", binary)))) <= 28
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "-d", binary))
    assert all(path.startswith("$ORIGIN") for each in paths for path in each.split(":")), paths


def assert_has_kernels_for_every_chip(binary: Path) -> None:
    listed = run(TOOLS / "toolchain/bin/cuobjdump", "--list-elf", "--list-ptx", binary)
    assert set(re.findall(r"sm_(\d+)\.cubin", listed)) == {"80", "89", "90", "100", "120"}
    assert "sm_90.ptx" in listed


def assert_names(notices: Path, *more: str) -> None:
    titles = " ".join(re.findall(r"^======== (.*) ========$", notices.read_text(), re.MULTILINE))
    assert [name for name in (*BUNDLED, *more) if name not in titles] == []


def test_every_file_has_its_checksum() -> None:
    run("env", "-C", DIST, "sha256sum", "--check", "--strict", "SHA256SUMS")
    listed = (DIST / "SHA256SUMS").read_text().split()[1::2]
    assert sorted([*listed, "SHA256SUMS"]) == sorted(os.listdir(DIST))


class EmptyRoot:
    """A folder with only a static command, and the emulator if that needs one."""

    def __init__(self, folder: Path, processor: str) -> None:
        self.folder = folder
        self.command = ["/gunrar"]
        shutil.copy(DIST / f"gunrar-linux-{processor}", folder / "gunrar")
        if processor != "x86_64":
            emulator = f"/usr/bin/qemu-{processor}"
            self.command.insert(0, emulator)
            for file in (emulator, *re.findall(r"/\S+", run("ldd", emulator))):
                run("install", "-D", file, f"{folder}/{file}")

    def run(self, archive: Path, *arguments: str) -> str:
        shutil.copy(archive, self.folder / "archive")
        as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
        return run(*as_root, "/usr/sbin/chroot", self.folder, *self.command, *arguments, "archive")


@pytest.fixture(params=["x86_64", "aarch64"])
def root(request: pytest.FixtureRequest, tmp_path: Path) -> EmptyRoot:
    return EmptyRoot(tmp_path, request.param)


def test_static_command_extracts_in_an_empty_root(root: EmptyRoot) -> None:
    assert needed_libraries(root.folder / "gunrar") == []
    root.run(SAMPLE, "x", "-ow", "-opout")
    assert_holds_sample(root.folder / "out")


def test_static_command_decrypts_and_repairs_in_an_empty_root(root: EmptyRoot) -> None:
    recovery = PROJECT / "testdata/recovery"
    recipe = runpy.run_path(str(recovery / "make_fixtures.py"))
    damaged = bytearray((recovery / "record5-hidden.rar").read_bytes())
    damaged[len(damaged) // 4] ^= 1
    (root.folder / "damaged").write_bytes(damaged)
    password = f"-p{recipe['PASSWORD']}"
    with pytest.raises(AssertionError):
        root.run(root.folder / "damaged", "t", password)
    root.run(root.folder / "damaged", "x", "--repair", password, "-opout")
    for name, content in recipe["FILES"].items():
        assert (root.folder / "out" / name).read_bytes() == content


# musl's own iconv has neither the first code page nor the second one's circled digits.
@pytest.mark.parametrize(("charset", "name"), [("CP852", "żółć.txt"), ("CP932", "①表.txt")])
def test_static_command_converts_old_names(root: EmptyRoot, charset: str, name: str) -> None:
    path, encoded = root.folder / "old.zip", name.encode(charset)
    stand_in = zipfile.ZipInfo("x" * len(encoded))  # zipfile would write the real name as UTF-8
    stand_in.create_system = 0
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(stand_in, "")
    path.write_bytes(path.read_bytes().replace(stand_in.filename.encode(), encoded))
    assert root.run(path, "lb", f"--charset={charset}") == f"{name}\n"


def test_static_command_gives_its_threads_glibc_s_stack(root: EmptyRoot) -> None:
    headers = run("readelf", "--program-headers", "--wide", root.folder / "gunrar")
    (stack,) = (line.split() for line in headers.splitlines() if "GNU_STACK" in line)
    assert int(stack[5], 16) == 8 << 20


def test_static_commands_have_notices() -> None:
    assert_names(DIST / "gunrar-linux-NOTICES.txt", "musl", "libc++", "mimalloc", "libiconv")


@pytest.mark.parametrize("package", ["gunrar-*-linux-x86_64.tar.gz", "gunrar_*_amd64.deb"])
def test_package(tmp_path: Path, package: str) -> None:
    path = only(DIST, package)
    if path.suffix == ".deb":
        assert run("dpkg-deb", "--field", path, "Depends") == "libc6 (>= 2.28)\n"
        assert "update-alternatives" in run("dpkg-deb", "--info", path, "postinst")
        run("dpkg-deb", "--extract", path, tmp_path)
    else:
        run("tar", "-xf", path, "-C", tmp_path)
    (prefix,) = tmp_path.iterdir()
    assert_complete(prefix, tmp_path / "out")
    assert_names(only(prefix, "NOTICES.txt"), "CUDA", "CUB", "libstdc++")
    for binary in (prefix / "bin/gunrar", only(prefix, "libgunrar.so.0")):
        assert_needs_only_glibc_2_28(binary)
        assert_has_kernels_for_every_chip(binary)
    assert_needs_only_glibc_2_28(only(prefix, "libunrar.so.5"))


def test_wheel_keeps_to_manylinux_2_28(tmp_path: Path) -> None:
    wheel = only(DIST, "gunrar-*-cp310-abi3-manylinux_2_28_x86_64.whl")
    shown = " ".join(run(TOOLS / "auditwheel/bin/auditwheel", "show", wheel).split())
    (glibc,) = re.findall(r'platform tag: "manylinux_2_(\d+)_x86_64"', shown)
    assert int(glibc) <= 28
    shutil.unpack_archive(wheel, tmp_path, "zip")
    for binary in (*tmp_path.glob("gunrar/*.so*"), tmp_path / "gunrar/gunrar"):
        assert_needs_only_glibc_2_28(binary)
    assert_has_kernels_for_every_chip(tmp_path / "gunrar/libgunrar.so.0")
    assert_names(only(tmp_path, "NOTICES.txt"), "CUDA", "nanobind")


def install_for(version: str, folder: Path, *arguments: str | Path) -> Path:
    run(TOOLS / f"python-{version}/bin/python", "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--no-cache-dir", *arguments)
    return folder / "venv/bin"


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.13"])
def test_wheel_runs_the_readme(tmp_path: Path, version: str) -> None:
    programs = install_for(version, tmp_path, "--no-index", only(DIST, "*.whl"))
    assert_runs_readme(programs, tmp_path)


# How the modules are linked decides what happens at exit. 3.12.3 is that of Ubuntu 24.04, and
# closes generators in a way of its own.
@pytest.mark.parametrize("version", ["3.10", "3.12.3", "3.13"])
def test_wheel_passes_the_tests_of_jobs_and_walking(tmp_path: Path, version: str) -> None:
    programs = install_for(version, tmp_path, "pytest", only(DIST, "*.whl"))
    tests = [PROJECT / "tests/python" / name for name in ("test_jobs.py", "test_walk.py")]
    run(programs / "python", "-I", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)


def test_source_package_builds_and_runs_the_readme(tmp_path: Path) -> None:
    (source,) = (path for path in DIST.glob("gunrar-*.tar.gz") if "linux" not in path.name)
    assert_runs_readme(install_for("3.13", tmp_path, *QUICK_BUILD, source), tmp_path)
