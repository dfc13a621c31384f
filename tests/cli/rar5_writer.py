"""Writes stored RAR5 archives with names and links that RAR itself would never record."""

import struct
import zlib
from pathlib import Path

SYMLINK, HARD_LINK, FILE_COPY = 1, 4, 5
_MAIN, _FILE, _SERVICE, _END = 1, 2, 3, 5
_HAS_EXTRA, _HAS_DATA = 1, 2
_IS_FOLDER, _HAS_TIME_AND_CRC = 1, 2 | 4
WINDOWS, _UNIX = 0, 1
WINDOWS_READ_ONLY, WINDOWS_FOLDER = 1, 0x10
_ENCRYPTION_RECORD, _LINK_RECORD = 1, 5


def _numbers(*values):
    encoded = bytearray()
    for value in values:
        while value >= 0x80:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def _counted(field):
    field = field.encode() if isinstance(field, str) else field
    return _numbers(len(field)) + field


def _header(body):
    return struct.pack("<I", zlib.crc32(_counted(body))) + _counted(body)


def member(name, data=b"", *, mode=0o100644, extra=b"", crc=None, kind=_FILE, host=_UNIX):
    sizes = (_HAS_EXTRA | _HAS_DATA, len(extra)) if extra else (_HAS_DATA,)
    flags = _HAS_TIME_AND_CRC | (_IS_FOLDER if host == WINDOWS and mode & WINDOWS_FOLDER else 0)
    body = _numbers(kind, *sizes, len(data), flags, len(data), mode)
    body += struct.pack("<II", 1_500_000_000, zlib.crc32(data) if crc is None else crc)
    return _header(body + _numbers(0, host) + _counted(name) + extra) + data


def member_without_checksum(name, data):
    body = _numbers(_FILE, _HAS_DATA, len(data), 0, len(data), 0o100644, 0, _UNIX)
    return _header(body + _counted(name)) + data


def link(name, target, kind=SYMLINK):
    record = _counted(_numbers(_LINK_RECORD, kind, 0) + _counted(target))
    return member(name, mode=0o120777 if kind == SYMLINK else 0o100644, extra=record)


def encrypted_member(name, log2_rounds):
    """No password fits it."""
    record = _numbers(_ENCRYPTION_RECORD, 0, 0) + bytes([log2_rounds]) + bytes(32)
    return member(name, bytes(16), extra=_counted(record))


def comment(text):
    return member("CMT", text, mode=0, kind=_SERVICE)


def write_archive(path, *members):
    start = b"Rar!\x1a\x07\x01\x00" + _header(_numbers(_MAIN, 0, 0))
    Path(path).write_bytes(start + b"".join(members) + _header(_numbers(_END, 0, 0)))
