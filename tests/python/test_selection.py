"""Whatever chooses members gives those members, or an error."""

import os
import pickle

import numpy
import pytest
from samples import DATA, FILES, SAMPLE, writer

import gunrar
import gunrar.rarfile
from gunrar.fsspec import RarFileSystem

TRAIN, TEST = writer.member("train", b"1111"), writer.member("test", b"2222")


@pytest.fixture(
    params=[[TEST, TRAIN], [writer.member("train", b"3333"), TEST], []],
    ids=["reordered", "rewritten", "emptied"],
)
def replace(request, tmp_path):
    """Writes a.rar, and gives a function that puts another archive in its place."""
    writer.write_archive(tmp_path / "a.rar", TRAIN, TEST)
    writer.write_archive(tmp_path / "b.rar", *request.param)
    return lambda: os.replace(tmp_path / "b.rar", tmp_path / "a.rar")


def test_a_member_of_another_archive(tmp_path, replace, RarDataset):
    member = pickle.loads(pickle.dumps(gunrar.Archive(tmp_path / "a.rar")["train"]))
    assert gunrar.Archive(tmp_path / "a.rar").read(member) == b"1111"
    replace()
    other = gunrar.Archive(tmp_path / "a.rar")
    for call in (
        *(other.read, other.open, other.load, other.test, other.__getitem__),
        lambda member: list(other.read_each([member])),
        lambda member: other.extract(tmp_path / "out", [member]),
        lambda member: RarDataset(other, [member]),
    ):
        with pytest.raises(gunrar.NotFoundError):
            call(member)


def test_pickles_of_an_archive_that_has_been_replaced(tmp_path, replace, RarDataset):
    dataset = RarDataset(tmp_path / "a.rar", ["train"])
    pickled = pickle.dumps(dataset)
    assert pickle.loads(pickled)[0] == ("train", b"1111")
    replace()
    copy = pickle.loads(pickled)
    dataset.archive = gunrar.Archive(tmp_path / "a.rar")
    for call in (
        lambda: copy[0],
        lambda: copy.__getitems__([0]),
        lambda: copy.archive.read(0),
        lambda: dataset[0],
    ):
        with pytest.raises(gunrar.FileError, match="a.rar: .*members are not those"):
            call()


def test_a_rar_info_of_another_archive(tmp_path, replace):
    first = gunrar.rarfile.RarFile(tmp_path / "a.rar")
    info = first.getinfo("train")
    assert gunrar.rarfile.RarFile(tmp_path / "a.rar").read(info) == b"1111"
    first.close()
    replace()
    other = gunrar.rarfile.RarFile(tmp_path / "a.rar")
    for call in (other.read, other.open, lambda info: other.extract(info, tmp_path / "out")):
        with pytest.raises(gunrar.rarfile.NoRarEntry):
            call(info)
    with pytest.raises(OSError, match="members are not those"):
        first.read("train")


@pytest.mark.parametrize(
    "members", [[True, False], numpy.array([True, False]), True, b"\0\1", [0.0], [-1]]
)
def test_what_only_looks_like_indices_is_refused(members):
    with pytest.raises(TypeError, match="a member is given by"):
        gunrar.Archive(SAMPLE).load(members)


def test_an_array_of_indices_or_names():
    archive = gunrar.Archive(SAMPLE)
    for members in (list(FILES), [archive[name].index for name in FILES]):
        assert archive.load(numpy.array(members)).names == list(FILES)


def test_a_dataset_s_subclass_is_not_bypassed(RarDataset):
    class Sizes:
        def __getitem__(self, position):
            return len(super().__getitem__(position)[1])

    class Mixed(Sizes, RarDataset):
        pass

    class Both(RarDataset):
        def __getitem__(self, position):
            return super().__getitem__(position)[0]

        def __getitems__(self, positions):
            return [name for name, _ in super().__getitems__(positions)]

    assert Mixed(SAMPLE, "hello.txt").__getitems__([0, 0]) == [19, 19]
    assert Both(SAMPLE, "hello.txt").__getitems__([0]) == ["hello.txt"]


@pytest.mark.parametrize("container", ["rar4", "rar5"])
def test_a_symlink_never_reads_as_data(container, tmp_path, RarDataset):
    path = DATA / f"containers/{container}-kinds.rar"
    archive, system = gunrar.Archive(path), RarFileSystem(path)
    for call in (
        *(archive.read, archive.open, archive.load, system.cat, system.open),
        lambda name: list(archive.read_each(name)),
        lambda name: RarDataset(archive, [name]),
        lambda name: system.get(name, str(tmp_path / "copy")),
    ):
        with pytest.raises(gunrar.InvalidArgumentError, match="symbolic link"):
            call("symlink")
    assert "symlink" not in archive.names() and not os.listdir(tmp_path)
    assert [result.name for result in archive.test("symlink")] == ["symlink"]
    assert gunrar.rarfile.RarFile(path).read("symlink") == b"folder/../short.txt"


@pytest.mark.parametrize("kind", [writer.HARD_LINK, writer.FILE_COPY])
def test_nor_does_a_link_to_one(tmp_path, kind):
    writer.write_archive(
        tmp_path / "a.rar", writer.link("soft", "x"), writer.link("a", "soft", kind)
    )
    archive = gunrar.Archive(tmp_path / "a.rar")
    for call in (archive.read, archive.load, lambda name: list(archive.read_each(name))):
        with pytest.raises(gunrar.Error):
            call("a")
