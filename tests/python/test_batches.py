"""Arrays on the host, and many archives at once."""

import ctypes
import gc
import mmap
import shutil
import subprocess

import numpy
import pyarrow
import pytest
from samples import (
    ENCRYPTED,
    FILES,
    MIXED,
    SAMPLE,
    SOLID,
    SUMS,
    script,
    slow_archive,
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


class Exporter:
    """An array that speaks only DLPack."""

    def __init__(self, array, **attributes):
        vars(self).update(attributes, array=array, __dlpack_device__=array.__dlpack_device__)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_an_array_that_cannot_take_the_members_is_refused():
    archive = gunrar.Archive(SAMPLE)
    with pytest.raises(gunrar.BufferTooSmallError, match="needs 19"):
        archive.load("hello.txt", out=bytearray(18))
    frozen = numpy.zeros(100, numpy.uint8)
    frozen.flags.writeable = False
    for out in (
        bytes(100),
        [0] * 100,
        frozen,
        numpy.zeros(100, numpy.uint8)[::2],
        numpy.zeros((10, 10), numpy.uint8).T,
        numpy.broadcast_to(numpy.uint8(0), 100),
        numpy.full(100, None),
        numpy.zeros(100, [("number", "u1"), ("object", "O")]),
        (ctypes.py_object * 100)(),
        (ctypes.c_char_p * 100)(),
        mmap.mmap(-1, 100, access=mmap.ACCESS_READ),
        pyarrow.array(range(100)),
        Exporter(frozen),
        Exporter(numpy.zeros(100, numpy.uint8)[::2]),
        LegacyExporter(numpy.zeros(100, numpy.uint8)),
        Exporter(numpy.zeros(100), __cuda_array_interface__={"data": (0, True)}),
        numpy.zeros(100, numpy.uint8).__dlpack__(),
    ):
        with pytest.raises(TypeError, match="contiguous, writable"):
            archive.load("hello.txt", out=out)


def test_every_kind_of_writable_array_is_filled():
    class Record(ctypes.Structure):
        _fields_ = [("Offset", ctypes.c_uint32), ("size", ctypes.c_uint8 * 20)]

    writable = {"__cuda_array_interface__": {"data": (0, False)}}
    for out in (
        ctypes.create_string_buffer(19),
        (ctypes.c_int16 * 4 * 4)(),
        Record(),
        mmap.mmap(-1, 19),
        numpy.zeros(2, numpy.complex128),
        Exporter(numpy.zeros(19, numpy.uint8)),
        LegacyExporter(numpy.zeros(19, numpy.uint8), **writable),
    ):
        gunrar.Archive(SAMPLE).load("hello.txt", out=out)
        assert bytes(memoryview(getattr(out, "array", out)))[:19] == FILES["hello.txt"]


def holds_only_members_and_zeros(batch, contents):
    expected = bytearray(batch.offsets[-1])
    for position, data in contents.items():
        expected[batch.offsets[position] : batch.offsets[position] + len(data)] = data
    return numpy.from_dlpack(batch).tobytes() == expected


def load_over_used_memory(archive, **options):
    """Has malloc hand the batch a block that is not blank."""
    for _ in range(3):
        numpy.from_dlpack(archive.load(check=False, **options))[:] = 0xAA
    return archive.load(check=False, **options)


# The largest makes a batch that has a mapping of its own.
@pytest.mark.parametrize("size", [100, 50_000, 33 << 20])
def test_gaps_and_the_places_of_failed_members_hold_zeros(tmp_path, size):
    bad = writer.member("bad", b"?" * size, crc=1)
    writer.write_archive(
        tmp_path / "a.rar", writer.member("a", b"1"), bad, writer.member("c", b"3")
    )
    archive = gunrar.Archive(tmp_path / "a.rar")
    batch = load_over_used_memory(archive)
    assert list(batch.errors) == [1] and holds_only_members_and_zeros(batch, {0: b"1", 2: b"3"})
    batch = load_over_used_memory(archive, members=["c", "a"] * 20, align=1024)
    assert holds_only_members_and_zeros(batch, dict(enumerate([b"3", b"1"] * 20)))


def test_the_places_of_unfinished_members_hold_zeros(tmp_path):
    passwords = [str(number) for number in range(200)]
    archive = gunrar.Archive(slow_archive(tmp_path / "a.rar"), password=passwords)
    late = load_over_used_memory(archive, timeout=0.01)
    assert late.errors[0].status == "timed_out" and holds_only_members_and_zeros(late, {})
    numpy.from_dlpack(late)[:] = 0xAA
    del late
    job = archive.load_async(check=False)
    job.cancel()
    assert job.result().errors[0].status == "cancelled"
    assert holds_only_members_and_zeros(job.result(), {})


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_cuda_means_the_current_device(tmp_path):
    (tmp_path / "driver.c").write_text(
        "int current; int cuCtxGetDevice(int* device) { *device = current; return 0; }"
    )
    driver = tmp_path / "driver.so"
    line = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", tmp_path / "driver.c"]
    subprocess.run([*line, "-o", driver], check=True)
    process = script(
        """
        import ctypes, sys, types
        import gunrar
        from gunrar._batch import device_number

        context = gunrar.Context()
        archive = gunrar.Archive(sys.argv[2], context=context)
        print(device_number("cuda"))
        ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[1]), "current").value = 3
        archive.test()
        print(device_number("cuda"), device_number("cuda:0"), list(context._by_device))
        print(context.statistics().cpu_bytes + context.statistics().stored_bytes)
        torch_cuda = types.SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 5)
        sys.modules["torch.cuda"] = torch_cuda
        print(device_number("cuda"))
        """,
        driver,
        SAMPLE,
    )
    size = sum(map(len, FILES.values()))
    assert process.communicate(timeout=60) == (f"0\n3 0 [0, 3]\n{size}\n5\n", "")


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


@pytest.mark.parametrize("one", [str(SAMPLE), SAMPLE.read_bytes()], ids=["path", "bytes"])
def test_one_archive_is_not_taken_for_a_list(one):
    with pytest.raises(TypeError, match="list of archives"):
        gunrar.test_many(one)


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
