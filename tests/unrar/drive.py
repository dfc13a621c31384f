"""Runs archives through the libunrar that LD_LIBRARY_PATH and UNRAR_LIB_PATH choose.

usage: drive.py CLIENT [ARCHIVE PASSWORD]...     It prints what came of each, as JSON.

CLIENT is PyPI's "unrar", calibre's "unrardll", or "raw" for the functions themselves.

Left out is what UnRAR's library leaves to chance: the checksum and solid flag of a folder, which
are those of the member before, and what follows or remains of a failure to decrypt.
"""

import ctypes
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

UINT, POINTER = ctypes.c_uint, ctypes.c_void_p
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, UINT, *[ctypes.c_ssize_t] * 3)


def numbers(names):
    return [(name, UINT) for name in names.split()]


class OpenData(ctypes.Structure):
    _pack_ = 1
    _fields_ = [
        *[("ArcName", ctypes.c_char_p), ("ArcNameW", POINTER), *numbers("OpenMode OpenResult")],
        *[("CmtBuf", POINTER), *numbers("CmtBufSize CmtSize CmtState Flags")],
        *[("Callback", CALLBACK), ("UserData", POINTER), ("Rest", UINT * 28)],
    ]


class Header(ctypes.Structure):
    _pack_ = 1
    SIZES = "Flags PackSize PackSizeHigh UnpSize UnpSizeHigh HostOS FileCRC FileTime UnpVer Method"
    _fields_ = [
        *[("ArcName", ctypes.c_char * 1024), ("ArcNameW", ctypes.c_wchar * 1024)],
        *[("FileName", ctypes.c_char * 1024), ("FileNameW", ctypes.c_wchar * 1024)],
        *[*numbers(SIZES + " FileAttr"), ("CmtBuf", POINTER)],
        *[*numbers("CmtBufSize CmtSize CmtState DictSize HashType"), ("Hash", ctypes.c_char * 32)],
        *[("RedirType", UINT), ("RedirName", POINTER)],
        *[*numbers("RedirNameSize DirTarget MtimeLow MtimeHigh"), ("Rest", UINT * 992)],
    ]
    SHOWN = f"ArcNameW FileNameW {SIZES} FileAttr HashType RedirType MtimeLow MtimeHigh".split()


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def tree(folder):
    return {
        str(path.relative_to(folder)): (
            os.readlink(path)
            if path.is_symlink()
            else [digest(path.read_bytes()), path.stat().st_mode]
            if path.is_file()
            else "folder"
        )
        for path in Path(folder).rglob("*")
    }


def outcome(work):
    try:
        return work()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def extracted(extract):
    with tempfile.TemporaryDirectory() as folder:
        failure = outcome(lambda: extract(folder))
        return [failure, {}] if isinstance(failure, str) else [None, tree(folder)]


def through_unrar(path, password):
    from unrar import rarfile

    archive = rarfile.RarFile(path, pwd=password)
    fields = ["filename", "date_time", "compress_size", "file_size", "CRC", "flag_bits"]
    fields += ["create_system", "extract_version"]
    return {
        "comment": repr(archive.comment),
        "list": [
            [info.filename] if info.flag_bits & 0x20 else [getattr(info, each) for each in fields]
            for info in archive.infolist()
        ],
        "read": {
            name: outcome(lambda name=name: digest(archive.read(name)))
            for name in archive.namelist()
        },
        "test": outcome(archive.testrar),
        "extract": extracted(archive.extractall),
    }


def through_unrardll(path, password):
    import unrardll

    def read(name):
        found = unrardll.extract_member(path, lambda h: h["filename"] == name, password=password)
        return digest(found[1] or b"")

    headers = list(unrardll.headers(path, password=password))
    return {
        "comment": outcome(lambda: unrardll.comment(path)),
        "list": [h | {"file_crc": 0, "flags": 0} if h["is_dir"] else h for h in headers],
        "read": {h["filename"]: outcome(lambda h=h: read(h["filename"])) for h in headers},
        "extract": extracted(lambda to: unrardll.extract(path, to, password, verify_data=False)),
    }


def walk(library, path, password, mode, operation, folder=None):
    """A missing volume is looked for in the folder "elsewhere"."""
    log, data = [], bytearray()

    @CALLBACK
    def callback(message, _user, first, second):
        if message == 1:
            data.extend(ctypes.string_at(first, second))
        elif message == 2 and password:
            ctypes.memmove(first, password.encode() + b"\0", len(password.encode()) + 1)
        elif message == 0:
            name = ctypes.string_at(first)
            log.append(["volume", name.decode(), second])
            if second == 0:
                other = b"elsewhere/" + name
                if not os.path.exists(other):
                    return -1
                ctypes.memmove(first, other + b"\0", len(other) + 1)
        return 1

    comment = ctypes.create_string_buffer(4096)
    opening = OpenData(path.encode(), None, mode, 0, ctypes.addressof(comment), len(comment))
    opening.Callback = callback
    handle = POINTER(library.RAROpenArchiveEx(ctypes.byref(opening)))
    if not handle:
        return opening.OpenResult
    log.append([opening.Flags & ~0x10, opening.CmtState, comment.value.decode()])
    header = Header()
    while (code := library.RARReadHeaderEx(handle, ctypes.byref(header))) == 0:
        if header.Flags & 0x20:
            header.FileCRC, header.Flags = 0, header.Flags & ~0x10
        log.append({field: getattr(header, field) for field in Header.SHOWN})
        code = library.RARProcessFile(handle, operation, folder and folder.encode(), None)
        log.append([code, digest(data) if code == 0 else None])
        data.clear()
        if code in (15, 22):
            break
    if len(log) == 1:
        log.clear()
    return [*log, code, library.RARCloseArchive(handle)]


def through_raw(path, password):
    library = ctypes.CDLL(os.environ["UNRAR_LIB_PATH"])
    library.RAROpenArchiveEx.restype = POINTER
    results = {
        f"mode {mode}, operation {operation}": walk(library, path, password, mode, operation)
        for mode, operation in [(0, 0), (2, 0), (1, 0), (1, 1)]
    }
    with tempfile.TemporaryDirectory() as folder:
        log = walk(library, path, password, 1, 2, folder)
        results["extract"] = [log, {} if password == "wrong" else tree(folder)]
    return results


if __name__ == "__main__":
    client = globals()["through_" + sys.argv[1]]
    cases = zip(sys.argv[2::2], sys.argv[3::2], strict=True)
    json.dump([outcome(lambda c=c: client(c[0], c[1] or None)) for c in cases], sys.stdout)
