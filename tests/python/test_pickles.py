"""Passwords reach workers, and no ordinary pickle."""

import copy
import multiprocessing
import operator
import pickle
import shutil

import pytest
from samples import DATA, ENCRYPTED, FILES, SAMPLE, SUMS, sums_of

import gunrar
import gunrar.rarfile

HIDDEN, PASSWORD = DATA / "cli/hidden.rar", "sésame"


def test_archives_pickle_with_their_options(tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLE.parent)
    context = gunrar.Context("cpu", threads=1)
    pickled = pickle.dumps(gunrar.Archive(SAMPLE.name, context=context, max_output_bytes=100))
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickled).read("hello.txt") == FILES["hello.txt"]
    with pytest.raises(gunrar.LimitError):
        pickle.loads(pickled).test()
    in_memory = gunrar.Archive(memoryview(SAMPLE.read_bytes()))
    assert dict(pickle.loads(pickle.dumps(in_memory)).read_each()) == FILES


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_no_pickle_or_repr_holds_a_password(protocol, RarDataset):
    archive = gunrar.Archive(HIDDEN, password=["decoy-word", PASSWORD])
    compatible = gunrar.rarfile.RarFile(HIDDEN)
    compatible.setpassword(PASSWORD)
    compatible.read("a.txt", pwd=PASSWORD.encode())
    failed = gunrar.test_many([HIDDEN], password="decoy-word")[0]
    for holder in (archive, RarDataset(archive), compatible, failed, failed.error):
        pickles = [pickle.dumps(each, protocol) for each in (holder, copy.deepcopy(holder))]
        for text in (*pickles, repr(holder).encode(), repr(vars(holder)).encode()):
            assert b"decoy-word" not in text and b"same" not in text


def test_a_checkpoint_loads_without_the_password_or_the_archive(tmp_path, RarDataset):
    path = shutil.copy(HIDDEN, tmp_path / "a.rar")
    pickled = pickle.dumps(RarDataset(path, ["d/sub/c.txt"], password=PASSWORD))
    with pytest.raises(gunrar.PasswordNeededError, match="pickle holds none"):
        pickle.loads(pickled)[0]
    path.unlink()
    dataset = pickle.loads(pickled)
    assert len(dataset) == 1 and "a.rar" in repr(dataset.archive)
    dataset.archive = gunrar.Archive(HIDDEN, password=PASSWORD)
    assert dataset[0] == ("d/sub/c.txt", b"deep\n")


def test_a_copy_keeps_the_password():
    archive = gunrar.Archive(ENCRYPTED, password="secret")
    for copied in (copy.copy(archive), copy.deepcopy(archive)):
        assert sums_of(copied.read_each()) == SUMS


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_workers_get_the_password(start_method):
    compatible = gunrar.rarfile.RarFile(HIDDEN)
    compatible.setpassword(PASSWORD)
    holders = [gunrar.Archive(HIDDEN, password=PASSWORD), compatible]
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        read = pool.map_async(operator.methodcaller("read", "d/sub/c.txt"), holders)
        assert read.get(60) == [b"deep\n"] * 2
