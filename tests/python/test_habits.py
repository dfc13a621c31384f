"""What Python's users expect from its own modules."""

import csv
import gzip
import shutil
import zipfile
import zlib

import pytest
from drop import rar_of, tar_of, write, zip_of
from samples import FILES, SAMPLE, with_a_lost_member

import gunrar
from gunrar._charsets import _ICONV_NAMES

TEXTS = ["資料①", "資料", "보고서", "отчёт", "café", "zażółć"]


@pytest.mark.parametrize(
    "charset",
    [
        *sorted(_ICONV_NAMES.keys() - {"utf-8-sig"}),
        "latin_1",
        "L2",
        "ms932",
        "uhc",
        "866",
        "koi8_r",
        "mac_cyrillic",
    ],
)
def test_python_s_names_for_encodings(charset):
    text = next(t for t in TEXTS if t.encode(charset, "ignore").decode(charset) == t)
    # A name from Unix that is valid UTF-8, as one of ISO 2022 is, would be left as it is.
    info = zipfile.ZipInfo("?" * len(text.encode(charset)))
    info.create_system = 0
    data = zip_of({info: b""}).replace(info.filename.encode(), text.encode(charset))
    assert gunrar.Archive(data, charset=charset).names() == [text]


def test_an_encoding_that_only_iconv_knows_and_one_that_it_lacks():
    assert gunrar.Archive(rar_of({b"\xe1": b""}), charset="CP1125//").names() == ["с"]
    for charset in ("cp720", "nonsense"):
        with pytest.raises(ValueError, match=charset):
            gunrar.Archive(SAMPLE, charset=charset)


NAMES = ["a.csv", "./b.csv", "d/a.csv", "d/e/c.csv", "d/._a.csv", "x/d/a.txt", "A.CSV", "[1].csv"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.csv", ["a.csv", "./b.csv", "d/a.csv", "d/e/c.csv", "[1].csv"]),
        ("/?.csv", ["a.csv", "./b.csv"]),
        ("d/a.*", ["d/a.csv", "x/d/a.txt"]),
        ("/d/**/*.csv", ["d/a.csv", "d/e/c.csv"]),
        ("/d/", ["d/a.csv", "d/e/c.csv", "d/._a.csv"]),
        (".*", ["d/._a.csv"]),
        (["*.txt", "*.CSV", "[[]1].csv"], ["x/d/a.txt", "A.CSV", "[1].csv"]),
        ("none", []),
    ],
)
def test_a_pattern_selects_the_same_in_every_call(pattern, expected, tmp_path):
    archive = gunrar.Archive(zip_of({name: name.encode() for name in NAMES}))
    assert archive.names(pattern) == archive.load(pattern=pattern).names == expected
    assert list(archive.read_each(pattern=pattern)) == [(name, name.encode()) for name in expected]
    for results in (archive.test(pattern=pattern), archive.extract(tmp_path, pattern=pattern)):
        assert [result.name for result in results] == expected


def test_no_name_makes_a_pattern_slow():
    archive = gunrar.Archive(zip_of({"a/" * 500 + "a" * 200: b""}))
    assert archive.names(["/b/" + "**/a/" * 20 + "*", "*a" * 20 + "b"]) == []


def test_a_pattern_may_have_matched_a_lost_member(tmp_path):
    archive = gunrar.Archive(with_a_lost_member(tmp_path / "a.rar"), allow_incomplete=True)
    for call in (archive.test, archive.load, lambda **o: list(archive.read_each(**o))):
        with pytest.raises(gunrar.DamageError):
            call(pattern="l*")
    with pytest.raises(TypeError, match="not both"):
        archive.load("a", pattern="*")


def test_text_mode():
    text = 'né,"two\r\nlines"\r\n'
    archive = gunrar.Archive(
        zip_of({name: text.encode(name) for name in ("utf-8", "utf-8-sig", "cp850")})
    )
    for name, encoding in (("utf-8", None), ("utf-8-sig", None), ("cp850", "cp850")):
        with archive.open(name, "rt", encoding=encoding, newline="") as file:
            assert list(csv.reader(file)) == [["né", "two\r\nlines"]]
    assert archive.open("cp850", "rt", errors="replace").readline() == 'n\ufffd,"two\n'
    for mode, options in (("w", {}), ("r", {"encoding": "ascii"})):
        with pytest.raises(ValueError, match="rt"):
            archive.open("utf-8", mode, **options)
    with pytest.raises(gunrar.ChecksumError):
        gunrar.Archive(rar_of({"a": b"text"}).replace(b"text", b"TEXT")).open("a", "rt").read()


def test_a_member_s_checksum_is_zlib_s():
    for source in (zip_of({"a": b"text"}), rar_of({"a": b"text"})):
        assert gunrar.Archive(source)["a"].checksum == f"{zlib.crc32(b'text'):08x}"
    assert gunrar.Archive(tar_of({"a": b"text"}))["a"].checksum is None


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(shutil, "_UNPACK_FORMATS", dict(shutil._UNPACK_FORMATS))
    return shutil.get_unpack_formats()


def test_unpack_archive_gains_rar_and_nothing_else(registry, tmp_path):
    assert "rar" not in [name for name, *_ in registry]
    gunrar.register_unpack_formats()
    gunrar.register_unpack_formats()
    assert [each for each in shutil.get_unpack_formats() if each[0] != "rar"] == registry
    shutil.unpack_archive(SAMPLE, tmp_path)
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES
    with pytest.raises(shutil.ReadError):
        shutil.unpack_archive(write(tmp_path, {"a.rar": b"junk"}) / "a.rar", tmp_path)


def test_unpack_archive_gives_up_its_own_formats_if_asked(registry, tmp_path):
    files = {"a": b"a", "../outside": b"b"}
    write(tmp_path, {"a.zip": zip_of(files), "a.tgz": gzip.compress(tar_of(files))})
    gunrar.register_unpack_formats("zip", "gztar", max_members=1)
    for name in ("a.zip", "a.tgz"):
        with pytest.raises(gunrar.LimitError):
            shutil.unpack_archive(tmp_path / name, tmp_path / "out")
    with pytest.raises(ValueError, match="filter function"):
        shutil._UNPACK_FORMATS["gztar"][1](tmp_path / "a.tgz", tmp_path, filter=print)
    with pytest.raises(shutil.ReadError, match="not a tar"):
        shutil.unpack_archive(write(tmp_path, {"b.tgz": gzip.compress(b"b")}) / "b.tgz", tmp_path)
