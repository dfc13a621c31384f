"""A member as a file object."""

import io
import os
import threading
from typing import Any

from . import _native
from ._errors import Error
from ._sources import Sources

_CHUNK_BYTES = 1 << 20


class MemberIO(io.RawIOBase):
    """Reads and seeks in one member. The read that reaches its end raises if it does not verify."""

    mode = "rb"

    def __init__(
        self, reader: _native.Reader, name: str, size: int | None, sources: Sources
    ) -> None:
        self.name = name
        self._reader: _native.Reader | None = reader
        self._size, self._sources = size, sources
        self._position = 0
        # The library's reader is for one thread at a time.
        self._lock = threading.Lock()

    def _open_reader(self) -> _native.Reader:
        if self._reader is None:
            raise ValueError("I/O operation on closed file")
        return self._reader

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        with self._lock:
            try:
                count = self._open_reader().read_into(self._position, memoryview(buffer).cast("B"))
            except Error as error:
                self._sources.explain(error, self.name)
                raise
            self._position += count
            return count

    def readall(self) -> bytes:
        chunks = []
        left = _CHUNK_BYTES if self._size is None else max(1, self._size - self._position)
        while chunk := self.read(min(left, _CHUNK_BYTES)):
            chunks.append(chunk)
        return b"".join(chunks)

    def tell(self) -> int:
        self._open_reader()
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._open_reader()
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self._measure()
        elif whence != os.SEEK_SET:
            raise ValueError(f"invalid whence ({whence})")
        if offset < 0:
            raise ValueError("negative seek position")
        self._position = offset
        return offset

    def _measure(self) -> int:
        if self._size is None:
            position, self._position = self._position, 0
            while self.read(_CHUNK_BYTES):
                pass
            self._size, self._position = self._position, position
        return self._size

    def close(self) -> None:
        self._reader = None
        super().close()
