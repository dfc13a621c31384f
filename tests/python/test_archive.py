"""Opening, listing, reading and extracting."""

import io
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import (
    DATA,
    ENCRYPTED,
    FILES,
    SAMPLE,
    SOLID,
    SUMS,
    VOLUMES,
    sums_of,
    unchecked_member,
    writer,
)
from samples import with_one_bad_member as damaged

import gunrar


class Unseekable:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.mark.parametrize(
    "source",
    [
        str,
        lambda path: path,
        lambda path: [path],
        lambda path: path.read_bytes(),
        lambda path: bytearray(path.read_bytes()),
        lambda path: io.BytesIO(path.read_bytes()),
        lambda path: io.BufferedReader(io.BytesIO(path.read_bytes())),
        lambda path: path.open("rb"),
        lambda path: Unseekable(path.read_bytes()),
    ],
)
def test_every_kind_of_source(source):
    archive = gunrar.Archive(source(SAMPLE))
    assert {name: archive.read(name) for name in archive.names()} == FILES
    assert dict(archive.read_each()) == FILES


@pytest.mark.parametrize("source", [None, 3, io.StringIO("text")])
def test_other_sources_are_refused(source):
    with pytest.raises(TypeError, match="opened from a path"):
        gunrar.Archive(source)


def test_volumes_by_any_path_or_as_a_list():
    expected = dict(gunrar.Archive(VOLUMES[0]).read_each())
    assert expected
    for source in (VOLUMES[-1], [path.read_bytes() for path in reversed(VOLUMES)]):
        assert dict(gunrar.Archive(source).read_each()) == expected
    assert gunrar.Archive(VOLUMES[1]).volumes == list(map(str, VOLUMES))


def test_listing():
    archive = gunrar.Archive(SAMPLE)
    member = archive["hello.txt"]
    assert (member.kind, member.size, member.modified) == ("file", 19, 1_700_000_000)
    assert archive[member.index] == archive[member] == member
    assert [each.name for each in archive if not each.is_file()] == ["data"]
    assert len(archive) == 4 and "hello.txt" in archive and "absent" not in archive
    assert archive.comment == "" and archive.damage is None
    for absent in ("absent", 4):
        with pytest.raises(KeyError):
            archive.read(absent)


def test_names_that_are_not_utf8_can_be_given_back(tmp_path):
    writer.write_archive(tmp_path / "a.rar", writer.member(b"caf\xe9", b"x"))
    archive = gunrar.Archive(tmp_path / "a.rar")
    assert archive.read(archive.names()[0]) == b"x"
    assert gunrar.Archive(tmp_path / "a.rar", charset="LATIN1").names() == ["café"]


def test_a_member_is_a_file_that_outlives_its_archive():
    data = FILES["data/squares.csv"]
    with gunrar.Archive(SAMPLE) as archive:
        file = archive.open("data/squares.csv")
    assert file.readline() == b"n,square\n"
    assert file.seek(-5, os.SEEK_END) == len(data) - 5 and file.read() == data[-5:]
    assert file.seek(3) == 3 and file.read(4) == data[3:7]
    with pytest.raises(ValueError, match="closed"):
        archive.read("hello.txt")


def test_members_of_unknown_size():
    archive = gunrar.Archive(
        (DATA / "containers/rar5-piped.part1.rar").read_bytes(), allow_incomplete=True
    )
    assert archive[0].size is None
    whole = gunrar.Archive(DATA / "containers/rar5-piped.part1.rar")
    assert bytes(whole.load()[0]) == whole.read(0) != b""
    assert isinstance(archive.load(check=False).errors[0], gunrar.MissingVolumeError)


def test_copies_have_their_source_s_bytes(tmp_path):
    members = writer.member("a", b"text"), writer.link("b", "a", writer.FILE_COPY)
    writer.write_archive(tmp_path / "a.rar", *members)
    assert gunrar.Archive(tmp_path / "a.rar").read("b") == b"text"


def test_passwords():
    name = next(iter(SUMS))
    with pytest.raises(gunrar.PasswordNeededError):
        gunrar.Archive(ENCRYPTED).read(name)
    with pytest.raises(gunrar.WrongPasswordError):
        gunrar.Archive(ENCRYPTED, password="wrong").read(name)
    assert sums_of(gunrar.Archive(ENCRYPTED, password=["a", b"secret"]).read_each()) == SUMS
    with pytest.raises(ValueError):
        gunrar.Archive(ENCRYPTED, password="secret\0more")


@pytest.mark.parametrize("form", [bytes.decode, bytes, bytearray, memoryview, lambda p: iter([p])])
def test_one_password_is_not_taken_for_a_list(form):
    assert gunrar.Archive(ENCRYPTED, password=form(b"secret")).test()
    outcomes = gunrar.test_many([ENCRYPTED] * 2, password=form(b"secret"))
    assert [each.error for each in outcomes] == [None, None]


def test_a_wrong_byte_is_never_returned(tmp_path):
    archive = gunrar.Archive(damaged(tmp_path / "a.rar"))
    for call in (
        lambda: archive.read("bad"),
        lambda: archive.open("bad").read(),
        lambda: list(archive.read_each()),
        archive.load,
        archive.test,
        lambda: archive.load(check=False)["bad"],
    ):
        with pytest.raises(gunrar.ChecksumError, match="bad: ") as raised:
            call()
        assert raised.value.member == "bad"
    assert [type(data) for _, data in archive.read_each(check=False)] == [
        bytes,
        gunrar.ChecksumError,
        bytes,
    ]


def test_a_member_with_no_checksum_is_not_called_verified(tmp_path):
    members = [unchecked_member("bare", b"x"), writer.member("sound", b"x")]
    members += [writer.link(f"{name} again", name, writer.FILE_COPY) for name in ("bare", "sound")]
    writer.write_archive(tmp_path / "a.rar", *members)
    archive = gunrar.Archive(tmp_path / "a.rar")
    assert (archive["bare"].checksum, archive["sound"].checksum) == (None, "8cdc1683")
    for results in (archive.test(), archive.extract(tmp_path / "out")):
        assert [each.verified for each in results] == [False, True, False, True]
    assert archive.load(["sound", "bare"]).unverified == [1]
    results = gunrar.Archive(damaged(tmp_path / "b.rar")).test(check=False)
    assert [each.verified for each in results] == [True, False, True]


def test_extraction_tries_every_member_before_it_raises(tmp_path):
    archive = gunrar.Archive(damaged(tmp_path / "a.rar"))
    with pytest.raises(gunrar.ChecksumError):
        archive.extract(tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == ["a", "c"]
    results = archive.extract(tmp_path / "out", overwrite="rename", check=False)
    assert [each.path for each in results] == ["a(1)", None, "c(1)"]
    assert archive.extract(tmp_path / "out", "a", overwrite="skip") == [("a", 0, None, None)]
    assert archive.extract(tmp_path / "none", []) == []


def test_extraction_stays_inside(tmp_path):
    writer.write_archive(tmp_path / "a.rar", writer.member("../evil", b"x"))
    with pytest.raises(gunrar.UnsafePathError):
        gunrar.Archive(tmp_path / "a.rar").extract(tmp_path / "out")
    assert not (tmp_path / "evil").exists()


def test_progress(tmp_path, capsys):
    seen = []
    gunrar.Archive(SAMPLE).test(progress=lambda *figures: seen.append(figures))
    assert seen[-1] == (sum(map(len, FILES.values())),) * 2
    gunrar.Archive(SAMPLE).extract(tmp_path, progress=True)
    assert "100%" in capsys.readouterr().err


def test_repair():
    data = bytearray((DATA / "recovery/record5.rar").read_bytes())
    data[300] ^= 1
    with pytest.raises(gunrar.DamageError):
        gunrar.Archive(data).test()
    assert gunrar.Archive(data, repair=True).test()


def test_limits_of_the_archive_and_of_a_call():
    archive = gunrar.Archive(SAMPLE, max_output_bytes=100)
    assert archive.read("hello.txt") == FILES["hello.txt"]
    for call in (archive.load, archive.test, lambda: archive.read("data/table.txt")):
        with pytest.raises(gunrar.LimitError):
            call()
    assert len(archive.load(max_output_bytes=None)) == 3
    with pytest.raises(gunrar.LimitError):
        gunrar.Archive(SAMPLE, max_members=2)
    with pytest.raises(ValueError):
        archive.test(max_members=0)
    with pytest.raises(TypeError, match="max_bytes"):
        archive.test(max_bytes=1)
    with pytest.raises(gunrar.InvalidArgumentError, match="16 MiB"):
        gunrar.Context(max_memory=1)


def test_threads_share_an_archive_over_a_file_object():
    archive = gunrar.Archive(io.BufferedReader(io.BytesIO(SOLID.read_bytes())))
    names = list(SUMS) * 10
    with ThreadPoolExecutor(8) as pool:
        for name, data in zip(names, pool.map(archive.read, names), strict=True):
            assert sums_of([(name, data)])[name] == SUMS[name]


def test_a_large_open_file_is_read_without_python_and_may_be_closed(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "pread")
    data = os.urandom(9 << 20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packing:
        packing.writestr("a", data)
    descriptors = len(os.listdir("/proc/self/fd"))
    with (tmp_path / "a.zip").open("rb") as file:
        archive = gunrar.Archive(file)
    assert archive.read("a") == data
    archive.close()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_the_context_counts_what_it_has_done():
    context = gunrar.Context("cpu")
    gunrar.Archive(SAMPLE, context=context).test()
    done = context.statistics()
    assert done.cpu_bytes + done.stored_bytes == sum(map(len, FILES.values()))


def test_the_command():
    line = [sys.executable, "-m", "gunrar", "p", "-inul", SAMPLE, "hello.txt"]
    assert subprocess.check_output(line) == FILES["hello.txt"]
