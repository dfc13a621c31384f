"""Every file of a folder, whatever archives it lies in."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal, overload

from . import _native
from ._archive import Archive
from ._context import Limits
from ._each import Each, Item
from ._errors import Error, LimitError, NotRarError
from ._formats import endings_of
from ._input.files import Finder, Found, Location
from ._input.remote import RemoteFile, failing_as_file, url_of
from ._input.sets import MOST_BYTES_AHEAD, Attempt, Place, each_once, shared_options, try_to_open
from ._job import run_aside
from ._patterns import Matcher, Pattern

# After a file of this size, the next is worth a thread's start.
_LEAST_BYTES_TO_READ_ON = 1 << 20
# Archive would refuse `repair` for these.
_ENDINGS_WITHOUT_RECOVERY = endings_of(["zip", "gzip", "tar"])


@overload
def walk(
    sources: Location | Iterable[Location],
    pattern: Pattern = None,
    *,
    check: Literal[True] = True,
    **options: Any,
) -> Iterator[tuple[str, bytes]]: ...


@overload
def walk(
    sources: Location | Iterable[Location],
    pattern: Pattern = None,
    *,
    check: bool,
    **options: Any,
) -> Iterator[tuple[str, bytes | Error]]: ...


def walk(
    sources: Location | Iterable[Location],
    pattern: Pattern = None,
    *,
    check: bool = True,
    **options: Any,
) -> Iterator[tuple[str, bytes | Error]]:
    """The path and the verified bytes of each file that matches `pattern`, in bounded memory.

    `sources` are files, folders, patterns or URLs. A file that is named as an archive is gone into,
    as are the archives within it, and a volume set is one archive. A path says where the file lay,
    as in "drop/a.rar/in.zip/x.csv". Like a member's name, it is not safe to write to. `pattern` is
    as for Archive, and sees the path below the folder that was named. `options` are Archive's.

    The first failure is raised. Without `check`, it takes the place of the bytes, with the path of
    the file or archive, and the rest goes on.
    """
    is_one = isinstance(sources, str | os.PathLike) or url_of(sources) is not None
    given: list[Any] = [sources] if is_one else list(sources)  # type: ignore[arg-type]
    if not all(isinstance(each, str | os.PathLike) or url_of(each) for each in given):
        raise TypeError("walk takes paths and URLs; open bytes or a file object with Archive")
    # A folder without archives would otherwise let a misspelt option pass.
    known = Archive.__init__.__kwdefaults__ or {}
    if unknown := options.keys() - known.keys() - Limits.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return _reading_on(_Walk(pattern, check, options).items(given))


def _reading_on(items: Iterator[Item]) -> Iterator[Item]:
    """Reads the file after a large one while the caller is busy with that."""
    item = next(items, None)
    while item:
        following = partial(next, items, None)
        is_large = isinstance(item[1], bytes) and len(item[1]) >= _LEAST_BYTES_TO_READ_ON
        result_of = run_aside(following).result if is_large else following
        try:
            yield item
        except GeneratorExit:
            # Unless it is caught, `close` in Python 3.12.3 keeps `items`, and the archives open.
            return
        item = result_of()


class _Walk:
    def __init__(self, pattern: Pattern, check: bool, options: dict[str, Any]) -> None:
        self._matcher, self._check = None if pattern is None else Matcher(pattern), check
        self._options = shared_options({"nested": True} | options)
        self._finder = Finder(self._is_wanted, self._options.pop("storage_options", None))
        self._endings = endings_of(self._options["formats"])

    def _matches(self, path: str) -> bool:
        return self._matcher is None or self._matcher(path)

    def _is_wanted(self, path: str) -> bool:
        return _native.is_archive_name(path) or self._matches(path)

    def items(self, sources: list[Location]) -> Iterator[Item]:
        # All is listed first, so that what the caller writes meanwhile is not among it.
        files = [found for source in sources for found in self._finder.find(source)]
        places = [Place(found.source, found.size) for found in files]
        for position, items in each_once(places, lambda at: self._attempt(files[at])):
            try:
                if isinstance(items, Error):
                    raise items
                yield from items
            except Error as error:
                if self._check:
                    raise
                yield files[position].path, error

    def _attempt(self, found: Found) -> Attempt[Iterable[Item]]:
        """Opens the file, and begins to read or decode it."""
        name = found.path.rpartition("/")[2]
        volumes: list[str] = []
        try:
            if found.error:
                return volumes, found.error
            if _native.is_archive_name(name) or (found.is_named and "." not in name):
                options = self._options
                if name.lower().endswith(_ENDINGS_WITHOUT_RECOVERY):
                    options = options | {"repair": False}
                volumes, archive = try_to_open(Place(found.source, found.size), options)
                if isinstance(archive, Archive):
                    return volumes, self._members(found, archive)
                # "a.001" may be anything, and "._a.zip" is what macOS knows of a.zip.
                is_claimed = name.lower().endswith(self._endings) and not name.startswith("._")
                if is_claimed or not isinstance(archive, NotRarError):
                    return volumes, archive
            items = self._plain(found)
            return volumes, list(items) if 0 < found.size <= MOST_BYTES_AHEAD else items
        except Error as error:
            return volumes, error

    def _members(self, found: Found, archive: Archive) -> Iterator[Item]:
        path = found.path
        if len(archive.volumes) > 1:
            path = path[: path.rfind("/") + 1] + archive.volumes[0].rpartition("/")[2]
        below = path[found.start :]
        selection = (
            archive._select(None)
            if self._matcher is None
            else archive._select_matching(lambda name: self._matches(f"{below}/{name}"))
        )
        each = Each(archive, selection, {}, self._check, is_all=True)
        return ((f"{path}/{name}" if name else path, data) for name, data in each)

    def _plain(self, found: Found) -> Iterator[Item]:
        if not self._matches(found.path[found.start :]):
            return
        if found.size > (self._options.get("max_output_bytes") or found.size):
            raise LimitError("the file is larger than max_output_bytes", found.path)
        if isinstance(found.source, RemoteFile):
            data = found.source.read_all()
        else:
            with failing_as_file(found.path), open(found.source, "rb", buffering=0) as file:
                data = file.readall()
        yield found.path, data
