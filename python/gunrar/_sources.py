"""What an archive can be opened from."""

import io
import os
from collections.abc import Callable, Sequence
from typing import IO, Any

from ._errors import Error, FileError

Volume = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | io.IOBase
Source = Volume | Sequence[Volume]
NativeSource = bytes | memoryview | tuple[Callable[[int, int], bytes | None], int]


class Sources:
    """The volumes that a caller gave, as the extension module takes them.

    The library's threads read file objects, where an exception cannot pass. It is kept here until
    the failure that it caused reaches the caller.
    """

    def __init__(self, source: Source) -> None:
        given: list[Volume] = list(source) if isinstance(source, list | tuple) else [source]  # type: ignore[list-item]
        # A pickle may be opened in another working folder.
        self.volumes: list[Volume] = [
            os.path.abspath(each) if isinstance(each, str | os.PathLike) else each for each in given
        ]
        self._raised: list[BaseException] = []
        self.native = [self._convert(each) for each in given]

    def _convert(self, volume: Volume) -> NativeSource:
        if isinstance(volume, str | os.PathLike):
            return os.fsencode(volume)
        if isinstance(volume, bytes | bytearray | memoryview):
            return memoryview(volume).cast("B")
        if type(volume) is io.BytesIO:
            return memoryview(volume.getvalue())
        if isinstance(volume, io.TextIOBase) or not hasattr(volume, "read"):
            raise TypeError(
                "an archive is opened from a path, bytes, a binary file object or a list of those, "
                f"not from {type(volume).__name__}"
            )
        return self._convert_file(volume)

    def _convert_file(self, volume: Any) -> NativeSource:
        can_seek = volume.seekable() if hasattr(volume, "seekable") else hasattr(volume, "seek")
        size = -1
        if can_seek:
            volume.seek(0, os.SEEK_END)
            size = volume.tell()
        # After fork, two processes share a real file's position.
        is_file = can_seek and type(getattr(volume, "raw", volume)) is io.FileIO
        if is_file:
            volume.flush()
        raised = self._raised

        def read_at(offset: int, count: int) -> bytes | None:
            try:
                if is_file:
                    return os.pread(volume.fileno(), count, offset)
                if can_seek:
                    volume.seek(offset)
                return bytes(volume.read(count))
            except BaseException as error:
                raised[:] = [error]
                return None

        return read_at, size

    def explain(self, error: Error, member: str | None = None) -> Error:
        """Adds what the library cannot know: the member's name, and what a file object raised.

        An exception such as KeyboardInterrupt is raised here instead.
        """
        error.member = member
        if isinstance(error, FileError) and self._raised:
            cause = self._raised.pop()
            if not isinstance(cause, Exception):
                raise cause
            error.__cause__ = cause
        return error
