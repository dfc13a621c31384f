"""The "rar" protocol."""

import fsspec
import pandas
import pyarrow.csv
import pyarrow.fs
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from samples import ENCRYPTED, FILES, SAMPLE, SUMS, VOLUMES, with_one_bad_member, writer

import gunrar
from gunrar.fsspec import RarFileSystem

# An installed package does this through its entry point.
fsspec.register_implementation("rar", RarFileSystem, clobber=True)


def test_pandas_and_pyarrow():
    assert pandas.read_csv(f"rar://data/squares.csv::{SAMPLE}")["square"][1999] == 1999**2
    system = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(RarFileSystem(SAMPLE)))
    assert pyarrow.csv.read_csv(system.open_input_file("data/squares.csv")).num_rows == 2000


def test_globs_and_listings():
    with fsspec.open_files(f"rar://**/*.txt::{SAMPLE}") as files:
        assert [file.read() for file in files] == [FILES["data/table.txt"], FILES["hello.txt"]]
    system = fsspec.filesystem("rar", fo=SAMPLE)
    assert system.ls("", detail=False) == ["data", "hello.txt"]
    assert system.isdir("data") and system.size("/hello.txt") == 19
    assert system.cat_file("hello.txt", -8, -2) == b"gunrar"
    with pytest.raises(FileNotFoundError):
        system.open("absent")
    with pytest.raises(OSError, match="makes no archives"):
        system.open("new", "wb")


def test_passwords_and_volumes():
    with fsspec.open(f"rar://{next(iter(SUMS))}::{ENCRYPTED}", rar={"password": "secret"}) as file:
        assert file.read()
    system = RarFileSystem(VOLUMES[0])
    assert all(len(system.cat(name)) == system.size(name) for name in system.find(""))


def test_every_file_has_a_path_of_its_own_that_stays_inside(tmp_path):
    paths = {
        "../up.csv": "__/up.csv",
        "d/../back.csv": "d/__/back.csv",
        "d//twice.csv": "d/twice.csv",
        "./here.csv": "here.csv",
        "/root.csv": "root.csv",
        "same.csv": "same.csv",
        "/same.csv": "same(3).csv",
        "same(1).csv": "same(1).csv",
        "d": "d(1)",
        "rar::same.csv": "_rar::same.csv",
        "/": "_",
    }
    members = [writer.member(name, name.encode()) for name in paths]
    writer.write_archive(tmp_path / "a.rar", writer.member("same.csv", b"earlier"), *members)
    system = RarFileSystem(tmp_path / "a.rar")
    expected = {path: name.encode() for name, path in paths.items()} | {"same(2).csv": b"earlier"}
    assert {path: system.cat_file(path) for path in system.find("")} == expected
    assert system.cat_file("./here.csv") == b"./here.csv"
    system.get("__", str(tmp_path / "out/in"), recursive=True)
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["up.csv"]
    assert (tmp_path / "out/in/up.csv").exists()


def test_a_copy_that_fails_leaves_what_was_there(tmp_path):
    writer.write_archive(tmp_path / "a.rar", writer.member("bad", bytes(5 << 20), crc=1))
    (tmp_path / "copy").write_text("mine")
    with pytest.raises(gunrar.ChecksumError):
        RarFileSystem(tmp_path / "a.rar").get_file("bad", str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_text() == "mine" and len(list(tmp_path.iterdir())) == 2
    RarFileSystem(SAMPLE).get_file("hello.txt", str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == FILES["hello.txt"]


def test_errors_name_the_url(tmp_path):
    MemoryFileSystem().pipe("/drop/a.rar", with_one_bad_member(tmp_path / "a.rar").read_bytes())
    with pytest.raises(gunrar.ChecksumError, match="memory:///drop/a.rar: bad"):
        RarFileSystem("memory://drop/a.rar").cat("bad")


class Remote(fsspec.AbstractFileSystem):
    protocol = "remote"
    files = MemoryFileSystem()
    fetched = []

    def info(self, path, **_):
        return self.files.info(self._strip_protocol(path))

    def cat_file(self, path, start=None, end=None, **_):
        self.fetched.append(end - start)
        return self.files.cat_file(path, start, end)


def test_a_remote_archive_is_read_by_ranges(tmp_path):
    members = [writer.member(name, name.encode() * 4_000_000) for name in "abc"]
    writer.write_archive(tmp_path / "a.rar", *members, writer.member("small", b"text"))
    Remote.files.pipe("a.rar", (tmp_path / "a.rar").read_bytes())
    fsspec.register_implementation("remote", Remote, clobber=True)
    with fsspec.open("rar://small::remote://a.rar") as file:
        assert file.read() == b"text"
    assert 0 < sum(Remote.fetched) < 1_000_000
