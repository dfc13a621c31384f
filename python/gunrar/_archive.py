"""An opened archive, and all that can be done with one."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._batch import HOST, Batch, device_number, memory_of
from ._context import Context, Limits, native_limits, shared_context
from ._errors import BufferTooSmallError, Error, NotFoundError
from ._job import POLL_MS, Job, Progress
from ._members import Entry, Member, Result, member_of
from ._reader import MemberIO
from ._sources import Source, Sources

if TYPE_CHECKING:
    from typing_extensions import Unpack

Key = str | int | Member
Keys = Key | Iterable[Key] | None
Password = str | bytes | Sequence[str | bytes] | None
Overwrite = Literal["replace", "skip", "rename"]

# From gunrar.h.
_TO_NOTHING, _TO_DIRECTORY, _TO_EVENTS = 0, 1, 5
_OVERWRITE = ("replace", "skip", "rename")
_OPEN_WITH_RECOVERY = 32 | 64

# JAX takes no array that is aligned to less without copying it.
_DEFAULT_ALIGNMENT = 64
_BUFFER_BYTES = 128 << 10


class Archive:
    """A RAR archive, opened from a path, bytes, a binary file object or a list of volumes.

    A path may be that of any volume of a set. `password` is one or a list to try. `charset` is the
    encoding of old names, as iconv calls it. `repair` reads through the archive's recovery data.
    The limits, `timeout` among them, bound the opening and are the defaults of every later call.

    A member is given by its name, its index or its Member. Any number of threads may use an
    archive, and so may a forked child. It pickles as what it was opened with, password and all.
    """

    # GUNRAR_OPEN_* flags that a subclass adds.
    _flags = 0

    def __init__(
        self,
        source: Source,
        *,
        password: Password = None,
        charset: str | None = None,
        repair: bool = False,
        context: Context | None = None,
        **limits: Unpack[Limits],
    ) -> None:
        self._options = dict(
            password=password, charset=charset, repair=repair, context=context, **limits
        )
        self._context = context or shared_context({})
        self._limits = native_limits(limits)
        self._sources = Sources(source)
        passwords = [password] if isinstance(password, str | bytes) else list(password or ())
        flags = self._flags | (_OPEN_WITH_RECOVERY if repair else 0)
        try:
            self._opened: _native.Archive | None = _native.Archive(
                self._sources.native, flags, passwords, charset, self._limits
            )
        except Error as error:
            self._sources.explain(error)
            raise
        self._count, *_, volumes, damage = self._opened.facts()
        #: The paths of the volumes, in order; none if the archive was not opened by path.
        self.volumes: list[str] = [path for path, _ in volumes if path]
        #: The first fault in the headers or the volumes. The members that are listed may be sound.
        self.damage: Error | None = damage

    @property
    def _handle(self) -> _native.Archive:
        if self._opened is None:
            raise ValueError("the archive is closed")
        return self._opened

    def close(self) -> None:
        """Lets go of the source. Jobs and open members keep it for as long as they need it."""
        self._opened = None
        self._sources.native = []

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        volumes = [bytes(v) if isinstance(v, memoryview) else v for v in self._sources.volumes]
        return _reopen, (volumes, self._options)

    def __repr__(self) -> str:
        return f"<gunrar.Archive {' '.join(self.volumes[:1])!r} of {len(self)} members>"

    # Listing

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Member]:
        return (self[index] for index in range(self._count))

    def __getitem__(self, member: Key) -> Member:
        index = self._handle.index_of(member)
        return member_of(index, Entry(*self._handle.entry(index)))

    def __contains__(self, name: str) -> bool:
        try:
            return self[name] is not None
        except NotFoundError:
            return False

    def names(self) -> list[str]:
        """The names of the files, in archive order: what `load` takes by default."""
        return _names_of(self._handle, self._handle.select(None))

    @cached_property
    def comment(self) -> str:
        """The archive's comment; empty if it has none."""
        return self._handle.comment()

    # One member

    def read(self, member: Key, **limits: Unpack[Limits]) -> bytes:
        """A member's verified bytes."""
        try:
            data = _native.read_whole(
                self._context._handle, self._handle, member, self._with(limits)
            )
        except NotFoundError:
            raise
        except Error as error:
            self._sources.explain(error, self[member].name)
            raise
        return self._open_raw(member, limits, has_size=False).readall() if data is None else data

    def open(self, member: Key, **limits: Unpack[Limits]) -> io.BufferedReader:
        """A member as a binary file that can seek, and is decoded as it is read.

        Its bytes are verified only once a read reaches its end, which raises if they are wrong.
        """
        return io.BufferedReader(self._open_raw(member, limits), _BUFFER_BYTES)

    def _open_raw(self, key: Key, limits: Limits, has_size: bool = True) -> MemberIO:
        member = self[key]
        try:
            reader = _native.Reader(
                self._context._handle, self._handle, member.index, self._with(limits)
            )
        except Error as error:
            self._sources.explain(error, member.name)
            raise
        return MemberIO(reader, member.name, member.size if has_size else None, self._sources)

    # Many members

    def read_each(
        self, members: Keys = None, *, check: bool = True, **limits: Unpack[Limits]
    ) -> Iterator[tuple[str, bytes | Error]]:
        """The name and the bytes of one file after another, in archive order and in one pass.

        It decodes ahead in bounded memory. Without `check`, a failure takes the place of the bytes.
        """
        handle = self._handle
        selection = handle.select(_listed(members))
        job = Job(self._submit(selection, limits, _TO_EVENTS), lambda _: None)
        try:
            while True:
                if arrived := job._handle.next_member(POLL_MS):
                    index, data, error = arrived
                    if error:
                        error = self._blame(handle, index, error)
                        if check:
                            raise error
                    yield handle.entry(index)[0], error or data
        except StopIteration:
            if check and members is None and self.damage:
                raise self.damage from None
        finally:
            job.cancel()

    def extract(
        self,
        directory: str | os.PathLike[str] = ".",
        members: Keys = None,
        *,
        overwrite: Overwrite = "replace",
        check: bool = True,
        progress: Progress = False,
        **limits: Unpack[Limits],
    ) -> list[Result]:
        """Writes members under `directory`, and nothing outside it.

        A file gets its name only once it is verified. Every member is tried; then the first failure
        is raised, unless `check` is False. `progress` is as for `Job.result`.
        """
        job = self.extract_async(directory, members, overwrite=overwrite, check=check, **limits)
        return job.result(progress)

    def extract_async(
        self,
        directory: str | os.PathLike[str] = ".",
        members: Keys = None,
        *,
        overwrite: Overwrite = "replace",
        check: bool = True,
        **limits: Unpack[Limits],
    ) -> Job[list[Result]]:
        """Starts `extract`."""
        if overwrite not in _OVERWRITE:
            raise ValueError(f"overwrite must be one of {_OVERWRITE}, not {overwrite!r}")
        # The working folder may change while the job runs.
        place = os.fsencode(os.path.join(os.getcwd(), directory))
        return self._start(
            members, check, limits, _TO_DIRECTORY, place, _OVERWRITE.index(overwrite)
        )

    def test(
        self,
        members: Keys = None,
        *,
        check: bool = True,
        progress: Progress = False,
        **limits: Unpack[Limits],
    ) -> list[Result]:
        """Decodes and verifies members as `extract` does, but writes nothing."""
        return self.test_async(members, check=check, **limits).result(progress)

    def test_async(
        self, members: Keys = None, *, check: bool = True, **limits: Unpack[Limits]
    ) -> Job[list[Result]]:
        """Starts `test`."""
        return self._start(members, check, limits, _TO_NOTHING)

    def load(
        self,
        members: Keys = None,
        *,
        device: object = "cpu",
        out: Any = None,
        align: int | None = None,
        check: bool = True,
        progress: Progress = False,
        **limits: Unpack[Limits],
    ) -> Batch:
        """Decodes members into one buffer, in the order given and with any repeats.

        `device` is "cpu", "cuda" or "cuda:N". `out` is an array or buffer of the caller's to fill
        in its place, after the work that is queued on it. Each member starts at a multiple of
        `align`: by default 64, or 1 in `out`. Without `check`, failures go to `Batch.errors`.
        """
        job = self.load_async(members, device=device, out=out, align=align, check=check, **limits)
        return job.result(progress)

    def load_async(
        self,
        members: Keys = None,
        *,
        device: object = "cpu",
        out: Any = None,
        align: int | None = None,
        check: bool = True,
        **limits: Unpack[Limits],
    ) -> Job[Batch]:
        """Starts `load`."""
        if align is None:
            align = _DEFAULT_ALIGNMENT if out is None else 1
        if align not in (1 << power for power in range(31)):
            raise ValueError("align must be a power of two, up to 2**30")
        handle, bounds = self._handle, self._with(limits)
        selection = handle.select(_listed(members))
        if selection.has_unknown_size:
            self._measure(selection, limits)
        offsets = memoryview(_native.lay_out(selection, align)).cast("q")
        if out is None:
            # A header may claim any size, and what is over the limit will not be decoded.
            most = bounds.get("max_output_bytes") or offsets[-1]
            size = min(offsets[-1], most + len(offsets) * align)
            memory = _native.Memory(size, device_number(device, self._context._device))
        elif (memory := memory_of(out)).size < offsets[-1]:
            raise BufferTooSmallError(f"out has {memory.size} bytes, and needs {offsets[-1]}")
        context = self._context
        if memory.device not in (HOST, context._device):
            context = shared_context(context._options | {"device": memory.device})

        def conclude(job: _native.Job) -> Batch:
            errors = {
                position: self._blame(handle, index, error)
                for position, index, _, _, error in job.results(True)
                if error
            }
            self._check(job, list(errors.values()), check, members is None)
            sizes = memoryview(selection.sizes()).cast("q")
            return Batch(memory, offsets, sizes, errors, lambda: _names_of(handle, selection))

        return Job(
            _native.submit_load(
                context._handle, handle, selection, bounds, memory, align, members is not None
            ),
            conclude,
        )

    def _measure(self, selection: _native.Selection, limits: Limits) -> None:
        """Decodes the members whose headers have no size, as RAR writes them from a pipe."""
        indices = memoryview(selection.indices()).cast("q")
        unknown = sorted({index for index in indices if self[index].size is None})
        results = dict(zip(unknown, self.test(unknown, check=False, **limits), strict=True))
        for position, index in enumerate(indices):
            if index in results:
                selection.set_size(position, results[index].size)

    def _with(self, limits: Limits) -> dict[str, int]:
        return self._limits | native_limits(limits) if limits else self._limits

    def _expect_more(self, byte_count: int) -> None:
        """Tells the choice of backend that archives of this size will follow."""
        self._limits = self._limits | {"following_bytes": byte_count}

    def _submit(
        self,
        selection: _native.Selection | None,
        limits: Limits,
        destination: int,
        directory: bytes = b"",
        overwrite: int = 0,
    ) -> _native.Job:
        context, bounds = self._context._handle, self._with(limits)
        return _native.submit(
            context, self._handle, selection, bounds, destination, directory, overwrite
        )

    def _start(self, members: Keys, check: bool, limits: Limits, *where: Any) -> Job[list[Result]]:
        handle = self._handle

        def conclude(job: _native.Job) -> list[Result]:
            results = [
                Result(
                    handle.entry(index)[0],
                    size,
                    path or None,
                    error and self._blame(handle, index, error),
                )
                for _, index, size, path, error in job.results(False)
            ]
            self._check(job, [each.error for each in results if each.error], check, members is None)
            return results

        selection = None if members is None else handle.select(_listed(members))
        return Job(self._submit(selection, limits, *where), conclude)

    def _blame(self, handle: _native.Archive, index: int, error: Error) -> Error:
        return self._sources.explain(error, handle.entry(index)[0])

    def _check(self, job: _native.Job, errors: list[Error], check: bool, is_all: bool) -> None:
        """Damage to the headers may have cost members, so it counts only if all were asked for."""
        if check and errors:
            raise errors[0]
        if check and is_all and self.damage:
            raise self.damage
        # No member's result would tell of this, such as a folder's mode that could not be set.
        if not errors and not self.damage and (error := job.error()):
            raise error


def _listed(members: Keys) -> Iterable[Key] | None:
    return [members] if isinstance(members, str | int | Member) else members


def _names_of(handle: _native.Archive, selection: _native.Selection) -> list[str]:
    return [handle.entry(index)[0] for index in memoryview(selection.indices()).cast("q")]


def _reopen(source: Source, options: dict[str, Any]) -> Archive:
    return Archive(source, **options)
