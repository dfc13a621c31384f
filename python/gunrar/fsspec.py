"""The "rar" protocol of fsspec, as in "rar://a.csv::data.rar"."""

import errno
import io
import os
from typing import Any

import fsspec
from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.local import LocalFileSystem

from ._archive import Archive

__all__ = ["RarFileSystem"]


def _volume(location: Any, protocol: str | None, options: dict[str, Any]) -> Any:
    """A local path as it is, so that its other volumes are found, and a URL as a file object."""
    if not isinstance(location, str | os.PathLike):
        return location.open() if isinstance(location, fsspec.core.OpenFile) else location
    if protocol:
        system, path = fsspec.filesystem(protocol, **options), os.fspath(location)
    else:
        system, path = fsspec.core.url_to_fs(os.fspath(location), **options)
    if isinstance(system, LocalFileSystem):
        return system._strip_protocol(path)
    # The library reads ahead by itself, in ranges that grow only while reading goes straight on.
    return system.open(path, "rb", cache_type="none")


class RarFileSystem(AbstractArchiveFileSystem):
    """A RAR archive as a file system that can only be read.

    `fo` is a path, a URL, a file object or a list of volumes. Further keyword arguments, such as
    `password`, are those of gunrar.Archive.
    """

    protocol = "rar"
    root_marker = ""
    # An archive may be replaced under its name.
    cachable = False

    def __init__(
        self,
        fo: Any = "",
        target_protocol: str | None = None,
        target_options: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        given = fo if isinstance(fo, list | tuple) else [fo]
        volumes = [_volume(each, target_protocol, target_options or {}) for each in given]
        self.archive = Archive(volumes, **options)
        self.dir_cache: dict[str, dict[str, Any]] | None = None

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped.lstrip("/") if isinstance(stripped, str) else stripped

    def _get_dirs(self) -> dict[str, dict[str, Any]]:
        if self.dir_cache is None:
            # fsspec joins these names to local paths when it copies a tree.
            members = {
                name: member
                for member in self.archive
                if (name := member.name.strip("/"))
                and ".." not in name.split("/")
                and member.version == 0
            }
            listing = {
                name: {"name": name, "size": 0, "type": "directory"}
                for name in self._all_dirnames(list(members))
            }
            for name, member in members.items():
                kind = "link" if member.kind == "symlink" else "directory"
                listing[name] = {
                    "name": name,
                    "size": member.size,
                    "type": "file" if member.is_file() else kind,
                    "mtime": member.modified,
                    "index": member.index,
                }
            self.dir_cache = listing
        return self.dir_cache

    def _open(self, path: str, mode: str = "rb", **_: Any) -> io.BufferedReader:
        if mode != "rb":
            raise OSError(errno.EROFS, "gunrar makes no archives", path)
        info = self.info(path)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        file = self.archive.open(info["index"])
        # fsspec's own callers look for this.
        file.size = info["size"] if info["size"] is not None else file.raw.seek(0, os.SEEK_END)  # type: ignore[attr-defined]
        file.raw.seek(0, os.SEEK_SET)
        return file
