"""Jobs, which can be waited for or awaited."""

import atexit
import os
import sys
import time
import weakref
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from . import _native

T = TypeVar("T")
Progress = bool | Callable[[int, int], object]

# How often a waiting thread returns to Python, which runs signal handlers only then.
POLL_MS = 50
_EXIT_PATIENCE_SECONDS = 2


class Job(Generic[T]):
    """Work that goes on in the background. Call `result`, or await it.

    It is cancelled with a task that awaits it, by Ctrl-C in `result`, and when it is dropped.
    """

    def __init__(self, handle: _native.Job, conclude: Callable[[_native.Job], T]) -> None:
        self._handle, self._conclude = handle, conclude
        _jobs.add(self)

    def done(self) -> bool:
        """Whether it has ended."""
        return self._handle.wait(0)

    def cancel(self) -> None:
        """Asks it to stop, and returns at once. Unfinished members fail with CancelledError."""
        self._handle.cancel()

    def progress(self) -> tuple[int, int]:
        """The bytes that are done, and all that there are to do."""
        return self._handle.progress()

    def result(self, progress: Progress = False) -> T:
        """Waits for the end, and gives what the blocking call would.

        `progress` is True for a line on standard error, or a function of the bytes done and all.
        """
        show = _draw if progress is True else progress or None
        try:
            while not self._handle.wait(POLL_MS):
                if show:
                    show(*self.progress())
            if show:
                show(*self.progress())
        except BaseException:
            # The caller's array must not be written once the call is over.
            self.cancel()
            while not self._handle.wait(POLL_MS):
                pass
            raise
        finally:
            if progress is True:
                print(file=sys.stderr)
        return self._conclude(self._handle)

    def __await__(self) -> Generator[Any, None, T]:
        return self._await().__await__()

    async def _await(self) -> T:
        try:
            await self._end()
        except BaseException as interruption:
            self.cancel()
            if not isinstance(interruption, GeneratorExit):
                await self._end()
            raise
        return self._conclude(self._handle)

    async def _end(self) -> None:
        # Importing it takes longer than many a whole extraction.
        import asyncio

        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        # A loop has one reader for a descriptor, and several tasks may await one job.
        descriptor = os.dup(self._handle.descriptor())
        try:
            loop.add_reader(descriptor, ended.set)
            await ended.wait()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)


def _draw(done: int, total: int) -> None:
    share = done / total if total else 1
    line = f"\r[{'#' * int(30 * share):30}] {share:4.0%} of {total / 1e6:,.1f} MB"
    print(line, end="", file=sys.stderr, flush=True)


_jobs: "weakref.WeakSet[Job[Any]]" = weakref.WeakSet()


@atexit.register
def _stop_jobs() -> None:
    """Lets unfinished jobs remove their half-written files, unless they hang in a file object."""
    jobs = list(_jobs)
    for job in jobs:
        job.cancel()
    _native.note_exit()
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    for job in jobs:
        job._handle.wait(max(0, int((deadline - time.monotonic()) * 1000)))
