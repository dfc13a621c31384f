"""gunrar.rarfile against the package that it stands in for."""

import io
import os
import pickle

import pytest
import rarfile as original
from samples import DATA, ENCRYPTED, FILES, SAMPLE, VOLUMES, with_one_bad_member, writer

import gunrar.rarfile as rarfile

FIELDS = [
    *("filename", "file_size", "compress_size", "compress_type", "extract_version", "host_os"),
    *("mode", "date_time", "CRC", "blake2sp_hash", "volume", "volume_file", "file_redir"),
]
ARCHIVES = [
    *(
        "sample",
        "cli/old",
        "cli/links",
        "cli/set.part1",
        "cli/old-set",
        "cli/secret",
        "rar5/blake2",
    ),
    *("containers/rar5-kinds", "containers/rar5-versions"),
]


def described(module, path):
    archive = module.RarFile(str(path))
    members = [
        [getattr(info, field) for field in FIELDS]
        + [str(info.mtime), info.is_dir(), info.is_file(), info.is_symlink(), info.needs_password()]
        for info in archive.infolist()
        # The original shows RAR's private code points where gunrar restores the name's bytes.
        if not info.filename.startswith("latin-")
    ]
    return members, archive.volumelist(), archive.is_solid(), archive.needs_password()


@pytest.mark.parametrize("name", ARCHIVES)
def test_listings_are_the_same(name):
    assert described(rarfile, DATA / f"{name}.rar") == described(original, DATA / f"{name}.rar")


@pytest.mark.parametrize("path", [SAMPLE, VOLUMES[0], DATA / "cli/old-set.rar"])
def test_the_callback_is_shown_the_same_headers(path):
    def kinds(module):
        seen = []
        module.RarFile(path, info_callback=lambda info: seen.append(info.type))
        return seen

    assert kinds(rarfile) == kinds(original)


def test_reading_and_extracting(tmp_path):
    with rarfile.RarFile(io.BytesIO(SAMPLE.read_bytes())) as archive:
        assert {name: archive.read(name) for name in FILES} == FILES
        with archive.open("data/squares.csv") as file:
            assert next(iter(file)) == b"n,square\n"
            assert file.seek(10**9) == len(FILES["data/squares.csv"]) and file.seek(-5) == 0
            assert io.TextIOWrapper(io.BufferedReader(file)).readline() == "n,square\n"
        assert archive.extract("hello.txt", tmp_path) == str(tmp_path / "hello.txt")
        archive.extractall(tmp_path / "all")
        archive.testrar()
    assert {name: (tmp_path / "all" / name).read_bytes() for name in FILES} == FILES


def test_passwords_can_come_late():
    archive = rarfile.RarFile(DATA / "cli/hidden.rar")
    assert archive.needs_password() and archive.namelist() == []
    with pytest.raises(rarfile.RarWrongPassword):
        archive.setpassword("wrong")
    archive.setpassword("sésame")
    assert archive.namelist()
    with pytest.raises(rarfile.PasswordRequired):
        rarfile.RarFile(DATA / "cli/secret.rar").testrar()
    late = rarfile.RarFile(ENCRYPTED)
    late.setpassword(b"secret")
    late.testrar()


def test_failures_have_its_exceptions(tmp_path):
    with pytest.raises(rarfile.BadRarFile):
        rarfile.RarFile(with_one_bad_member(tmp_path / "a.rar")).read("bad")
    with pytest.raises(rarfile.NoRarEntry):
        rarfile.RarFile(SAMPLE).read("absent")
    with pytest.raises(rarfile.NotRarFile):
        rarfile.RarFile(__file__)
    with pytest.raises(rarfile.NeedFirstVolume):
        rarfile.RarFile(VOLUMES[1])
    with pytest.raises(FileNotFoundError):
        rarfile.RarFile(tmp_path / "absent")
    cut = io.BytesIO(SAMPLE.read_bytes()[:-3])
    assert rarfile.RarFile(cut).strerror()
    with pytest.raises(rarfile.BadRarFile):
        rarfile.RarFile(cut, errors="strict")
    assert rarfile.is_rarfile(SAMPLE) and not rarfile.is_rarfile(__file__)


def test_nothing_is_extracted_after_a_link_that_leads_outside(tmp_path):
    writer.write_archive(tmp_path / "a.rar", writer.link("up", ".."), writer.member("up/a", b"x"))
    (tmp_path / "out").mkdir()
    with pytest.raises(rarfile.BadSymLinkError):
        rarfile.RarFile(tmp_path / "a.rar").extractall(tmp_path / "out")
    assert os.listdir(tmp_path / "out") == []


def test_nanoseconds():
    time = rarfile.nsdatetime(2020, 1, 2, 3, 4, 5, nanosecond=6_007)
    assert time.isoformat() == "2020-01-02T03:04:05.000006007"
    assert time.replace(nanosecond=6_000) < time == pickle.loads(pickle.dumps(time))


def test_a_read_only_folder_from_windows_is_made_so(tmp_path):
    modes = {"open": 0, "locked": writer.WINDOWS_READ_ONLY}
    folders = [
        writer.member(name, mode=writer.WINDOWS_FOLDER | mode, host=writer.WINDOWS)
        for name, mode in modes.items()
    ]
    writer.write_archive(tmp_path / "a.rar", *folders)
    rarfile.RarFile(tmp_path / "a.rar").extractall(tmp_path)
    assert [(tmp_path / name).stat().st_mode & 0o200 for name in modes] == [0o200, 0]
