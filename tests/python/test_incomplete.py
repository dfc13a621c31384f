"""Archives whose listing is cut short, or has lost a header or a volume."""

import shutil

import pytest
from samples import SAMPLE, VOLUMES, with_a_lost_member

import gunrar
import gunrar.rarfile
from gunrar.fsspec import RarFileSystem


@pytest.fixture(params=["header", "cut", "volume"])
def path(request, tmp_path):
    if request.param == "header":
        return with_a_lost_member(tmp_path / "a.rar")
    if request.param == "cut":
        (tmp_path / "a.rar").write_bytes(SAMPLE.read_bytes()[:-3])
        return tmp_path / "a.rar"
    return [shutil.copy(volume, tmp_path) for volume in VOLUMES[:-1]][0]


def test_opening_fails_and_says_how_to_ask(path, tmp_path, RarDataset):
    for opener in (gunrar.Archive, RarFileSystem, RarDataset):
        with pytest.raises(gunrar.DamageError, match="pass allow_incomplete=True"):
            opener(path)
        opener(path, allow_incomplete=True)
    many = gunrar.load_many([path]) + gunrar.test_many([path])
    for outcome in many + gunrar.extract_many([path], [tmp_path / "out"]):
        assert outcome.value is None and "allow_incomplete=True" in str(outcome.error)


def test_a_call_on_all_members_raises(path, tmp_path):
    archive = gunrar.Archive(path, allow_incomplete=True)
    calls = archive.test, archive.load, lambda: list(archive.read_each())
    for call in (*calls, lambda: archive.extract(tmp_path / "out")):
        with pytest.raises(gunrar.DamageError):
            call()
    for outcome in gunrar.load_many([path], allow_incomplete=True):
        assert outcome.value and isinstance(outcome.error, gunrar.DamageError)


@pytest.mark.parametrize("members", [None, [0], []])
def test_without_check_the_damage_is_the_last_result(path, tmp_path, members):
    archive = gunrar.Archive(path, allow_incomplete=True)
    batch = archive.load(members, check=False)
    for name, error in (
        archive.test(members, check=False)[-1][::3],
        archive.extract(tmp_path / "out", members, check=False)[-1][::3],
        list(archive.read_each(members, check=False))[-1],
        ("", batch.errors[len(batch)]),
    ):
        assert name == "" and isinstance(error, gunrar.DamageError)
        assert str(error) == str(archive.damage)


def test_a_member_that_is_not_listed_is_damage(path, RarDataset):
    archive = gunrar.Archive(path, allow_incomplete=True)
    system = RarFileSystem(path, allow_incomplete=True)
    for call in (
        *(archive.read, archive.open, archive.load, archive.test, archive.__getitem__),
        lambda name: name in archive,
        lambda _: archive.read(len(archive)),
        lambda name: archive.load(check=False)[name],
        lambda name: RarDataset(archive, [name]),
        *(system.cat, system.open, system.info),
    ):
        with pytest.raises(gunrar.DamageError):
            call("lost")


def test_sound_members_can_be_named(tmp_path):
    path = with_a_lost_member(tmp_path / "a.rar")
    archive = gunrar.Archive(path, allow_incomplete=True)
    assert bytes(archive.load("c")[0]) == archive.read("c") == b"three"
    assert archive.test("a") == [("a", 3, None, None)]
    assert list(archive.read_each("a")) == [("a", b"one")]
    compatible = gunrar.rarfile.RarFile(path)
    assert compatible.strerror() and compatible.read("a") == b"one"
