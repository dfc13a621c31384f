"""What an archive can be opened from."""

import contextlib
import errno
import fcntl
import io
import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._errors import Error, FileError, PasswordNeededError
from .remote import (
    Ranges,
    RemoteFile,
    Siblings,
    StorageOptions,
    Stores,
    failing_as_file,
    locate,
    public,
    url_of,
    without_credentials,
    without_query,
)

if TYPE_CHECKING:
    from .._listing import Listing

# With a pipe of the usual 64 KiB, its writer and its reader take turns.
_PIPE_BYTES = 1 << 20
# The library reads an open file of this size by itself, several times as fast. That takes a second
# descriptor, which thousands of small archives or a list of volumes might not get.
_LEAST_DIRECT_BYTES = 8 << 20


@dataclass(frozen=True)
class NamedFile:
    """A file object, with what errors should call it."""

    name: str
    file: IO[bytes]


@dataclass(frozen=True)
class InnerFile:
    """A member of an archive, as the source of another."""

    name: str
    outer: "Listing"
    index: int


class Callback(NamedTuple):
    """A source that the library reads by calling Python. `size` is -1 if it cannot seek.

    Without `read_at`, the library reads `descriptor` itself.
    """

    read_at: Callable[[int, int], bytes | None] | None
    size: int
    descriptor: int
    name: bytes
    parallel_reads: int


_Given = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | io.IOBase
Volume = _Given | NamedFile | RemoteFile | InnerFile
Source = Volume | Sequence[Volume]
NativeSource = bytes | memoryview | Callback | _native.Archive


def resolve(volume: Volume, storage_options: StorageOptions, stores: Stores) -> Volume:
    """A URL becomes a RemoteFile, or a path if it is local."""
    if found := url_of(volume):
        url, own_options = found
        return locate(url, own_options | dict(storage_options or {}), stores)
    return volume


def _utf8(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def _name_of(volume: Volume) -> str | None:
    if isinstance(volume, str | os.PathLike):
        return os.fsdecode(volume)
    # Those of fsspec have the first or the last, and a response of urllib's has a URL.
    for attribute in ("full_name", "name", "url", "path"):
        if isinstance(name := getattr(volume, attribute, None), str | bytes | os.PathLike):
            return without_credentials(os.fsdecode(name))
    return None


class Sources:
    """The volumes that a caller gave, and what errors should say about them.

    The library's threads read file objects, where an exception cannot pass. The latest is kept
    here, for the failures that it causes.
    """

    def __init__(
        self, source: Source, storage_options: StorageOptions = None, is_unpickled: bool = False
    ) -> None:
        self._is_unpickled = is_unpickled
        given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
        stores: Stores = {}
        self._given = [resolve(each, storage_options, stores) for each in given]
        # A pickle may be opened in another working folder.
        self._portable: list[Volume] = [
            os.path.abspath(each) if isinstance(each, str | os.PathLike) else each
            for each in self._given
        ]
        self.name = next(filter(None, map(_name_of, self._given)), None)
        self._raised: tuple[BaseException, str | None] | None = None
        self._siblings: Siblings | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        volumes = [bytes(each) if isinstance(each, memoryview) else each for each in self._portable]
        return Sources, (volumes, None, True)

    @property
    def member(self) -> int | None:
        """The index of the source in its outer archive, if it has one."""
        return next((each.index for each in self._given if isinstance(each, InnerFile)), None)

    def to_native(self) -> tuple[list[NativeSource], Callable[[bytes], Callback | None] | None]:
        """The volumes as the extension module takes them, and what finds the others."""
        volumes = [self._convert(each) for each in self._given]
        if len(volumes) != 1 or not isinstance(self._given[0], RemoteFile):
            return volumes, None
        siblings = self._siblings = Siblings(self._given[0])
        answers: dict[str, Callback] = {}
        owner = weakref.ref(self)

        def find(asked: bytes) -> Callback | None:
            name = asked.decode("utf-8", "surrogateescape")
            if name not in answers:
                try:
                    if (file := siblings.find(name)) is None:
                        return None
                    answers[name] = _remote_callback(file, owner, may_keep_whole=False)
                except BaseException as error:
                    # A failure to look is a failed read, and not a missing volume.
                    _note_raised(owner, error, name)
                    answers[name] = Callback(lambda *_: None, -1, -1, asked, 1)
            return answers[name]

        answers[self._given[0].name] = volumes[0]  # type: ignore[assignment]
        return volumes, find

    def true_name(self, path: str) -> str:
        """Of a volume, which the library may have asked for in another letter case."""
        file = self._siblings and self._siblings.find(path)
        return file.name if file else path

    def _convert(self, volume: Volume) -> NativeSource:
        if isinstance(volume, InnerFile):
            return volume.outer._handle
        if isinstance(volume, RemoteFile):
            with failing_as_file(volume.name):
                return _remote_callback(volume, weakref.ref(self), len(self._given) == 1)
        if isinstance(volume, NamedFile):
            return self._convert_file(volume.file, _name_of(volume))
        if isinstance(volume, str | os.PathLike):
            return os.fsencode(volume)
        if isinstance(volume, bytes | bytearray | memoryview):
            return memoryview(volume).cast("B")
        if type(volume) is io.BytesIO:
            return memoryview(volume.getvalue())
        if isinstance(volume, io.TextIOBase) or not hasattr(volume, "read"):
            raise TypeError(
                "an archive is opened from a path, a URL, bytes, a binary file object or a list of "
                f"those, not from {type(volume).__name__}"
            )
        return self._convert_file(volume, _name_of(volume))

    def _convert_file(self, volume: Any, name: str | None) -> NativeSource:
        can_seek = volume.seekable() if hasattr(volume, "seekable") else hasattr(volume, "seek")
        size = -1
        if can_seek:
            volume.seek(0, os.SEEK_END)
            size = volume.tell()
        # After fork, two processes share a real file's position.
        has_descriptor = type(getattr(volume, "raw", volume)) is io.FileIO
        is_file = can_seek and has_descriptor
        if is_file:
            volume.flush()
        elif has_descriptor:
            with contextlib.suppress(OSError):  # It is no pipe, or may not grow.
                fcntl.fcntl(volume.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

        def read_at(offset: int, count: int) -> bytes:
            if is_file:
                return os.pread(volume.fileno(), count, offset)
            if can_seek:
                volume.seek(offset)
            return bytes(volume.read(count))

        descriptor = volume.fileno() if is_file else -1
        is_large = size >= _LEAST_DIRECT_BYTES and len(self._given) == 1
        is_direct = is_large and is_file and os.path.isfile(descriptor)
        guarded = None if is_direct else _guarded(read_at, weakref.ref(self), name)
        return Callback(guarded, size, descriptor, _utf8(without_query(name or "")), 1)

    def explain(self, error: Error, member: str | None = None) -> Error:
        """Adds what the library cannot know: the names, and what a file object raised.

        An exception such as KeyboardInterrupt is raised here instead.
        """
        is_failed_read = isinstance(error, FileError) and error.errno == errno.EIO
        if is_failed_read and not error.__cause__ and (raised := self._raised):
            cause, volume = raised
            if not isinstance(cause, Exception):
                self._raised = None
                raise cause
            error.__cause__ = cause
            error.path = volume if self._siblings else error.path or volume
            error.message += public(f" ({type(cause).__name__}: {cause})")
        if isinstance(error, PasswordNeededError) and self._is_unpickled:
            error.message = "a password is needed, and an ordinary pickle holds none"
        error.archive, error.path = self.name, error.path or self.name
        error.member = member or error.member
        return error

    def explaining(self, member: str | None = None) -> "_Explaining":
        """Explains the errors that are raised within a `with` block."""
        return _Explaining(self, member)


# An exception's traceback leads to the native archive, which holds the callbacks. The garbage
# collector could not see a cycle through that, so they refer to their Sources weakly.
_Owner = weakref.ref[Sources]


def _note_raised(owner: _Owner, error: BaseException, name: str | None) -> None:
    if sources := owner():
        sources._raised = error, name


def _guarded(
    read_at: Callable[[int, int], bytes], owner: _Owner, name: str | None
) -> Callable[[int, int], bytes | None]:
    def guarded(offset: int, count: int) -> bytes | None:
        try:
            return read_at(offset, count)
        except BaseException as error:
            _note_raised(owner, error, name)
            return None

    return guarded


def _remote_callback(file: RemoteFile, owner: _Owner, may_keep_whole: bool) -> Callback:
    ranges = Ranges(file, may_keep_whole)
    read_at = _guarded(ranges.read_at, owner, file.name)
    return Callback(read_at, ranges.size, -1, _utf8(file.name), ranges.parallel_reads)


@dataclass(slots=True)
class _Explaining:
    """A class, because contextlib's decorator is slow beside the opening of a small member."""

    sources: Sources
    member: str | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Error):
            self.sources.explain(error, self.member)
