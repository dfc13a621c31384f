"""Arrays on the host, and many archives at once."""

import gc

import numpy
import pytest
from samples import (
    ENCRYPTED,
    FILES,
    MIXED,
    SAMPLE,
    SOLID,
    SUMS,
    sums_of,
    with_one_bad_member,
    writer,
)

import gunrar


@pytest.mark.parametrize("path", [MIXED, SOLID])
def test_members_come_in_the_order_given(path):
    names = [*reversed(SUMS), next(iter(SUMS))]
    batch = gunrar.Archive(path).load(names)
    assert batch.names == names and batch.device == "cpu"
    whole = numpy.from_dlpack(batch)
    assert len(whole) == batch.offsets[-1]
    for position, name in enumerate(names):
        array = numpy.from_dlpack(batch[position])
        assert sums_of([(name, array)])[name] == SUMS[name]
        start = batch.offsets[position]
        assert (whole[start : start + batch.sizes[position]] == array).all()
        assert len(array) == 0 or (
            numpy.shares_memory(whole, array) and array.ctypes.data % 64 == 0
        )
    assert bytes(batch[-1]) == bytes(batch[names[-1]])
    with pytest.raises(IndexError):
        batch[len(names)]


def test_without_alignment_members_lie_end_to_end():
    batch = gunrar.Archive(SAMPLE).load(list(FILES), align=1)
    assert numpy.from_dlpack(batch).tobytes() == b"".join(FILES.values())
    assert len(gunrar.Archive(SAMPLE).load([])) == 0
    with pytest.raises(ValueError, match="power of two"):
        gunrar.Archive(SAMPLE).load(align=3)


def test_memory_lives_as_long_as_a_view():
    array = numpy.from_dlpack(gunrar.Archive(SAMPLE).load("data/table.txt")[0])
    gc.collect()
    others = [gunrar.Archive(SAMPLE).load("data/squares.csv") for _ in range(20)]
    assert array.tobytes() == FILES["data/table.txt"] != bytes(others[-1][0])


def test_a_caller_s_array_is_filled_and_no_more():
    expected = b"".join(FILES.values())
    out = numpy.full(len(expected) // 4 + 2, -1, numpy.int32)
    gunrar.Archive(SAMPLE).load(list(FILES), out=out)
    assert out.tobytes() == expected.ljust(out.nbytes, b"\xff")
    buffer = bytearray(19)
    gunrar.Archive(SAMPLE).load("hello.txt", out=buffer)
    assert buffer == FILES["hello.txt"]


def test_an_array_that_cannot_take_the_members_is_refused():
    archive = gunrar.Archive(SAMPLE)
    with pytest.raises(gunrar.BufferTooSmallError, match="needs 19"):
        archive.load("hello.txt", out=bytearray(18))
    for out in (bytes(100), numpy.zeros(100, numpy.uint8)[::2], [0] * 100):
        with pytest.raises(TypeError, match="contiguous, writable"):
            archive.load("hello.txt", out=out)


def test_a_device_that_is_not_there_is_an_error():
    with pytest.raises(gunrar.DeviceError):
        gunrar.Archive(SAMPLE).load(device="cuda:999")
    with pytest.raises(ValueError, match="cuda:N"):
        gunrar.Archive(SAMPLE).load(device="tpu")


def test_a_bad_archive_fails_only_its_own_outcome(tmp_path):
    sources = [SAMPLE, tmp_path / "absent", b"junk", with_one_bad_member(tmp_path / "a"), ENCRYPTED]
    statuses = [None, "io", "not_rar", "checksum", None]
    directories = [tmp_path / f"out{index}" for index in range(len(sources))]
    loaded = gunrar.load_many(sources, password="secret")
    for outcomes in (
        loaded,
        gunrar.test_many(sources, password="secret"),
        gunrar.extract_many(sources, directories, password="secret"),
    ):
        assert [each.source for each in outcomes] == sources
        assert [each.error and each.error.status for each in outcomes] == statuses
    assert bytes(loaded[3].value["c"]) == (directories[3] / "c").read_bytes() == b"three"


def test_more_archives_than_run_at_once():
    outcomes = gunrar.load_many([SAMPLE] * 600)
    assert {bytes(each.value["hello.txt"]) for each in outcomes} == {FILES["hello.txt"]}


def test_all_files_of_thousands_of_members_come_in_order(tmp_path):
    numbers = range(19_000)
    members = [
        writer.member(f"f{number}", b"%d" % number)
        if number % 7
        else writer.link(f"l{number}", "f1")
        for number in numbers
    ]
    writer.write_archive(tmp_path / "many.rar", *members)
    batch = gunrar.Archive(tmp_path / "many.rar").load(align=1)
    files = [number for number in numbers if number % 7]
    assert batch.names == [f"f{number}" for number in files]
    assert numpy.from_dlpack(batch).tobytes() == b"".join(b"%d" % number for number in files)
