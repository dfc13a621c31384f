"""A PyTorch dataset over an archive."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch.utils.data import Dataset

from ._archive import Archive, Key
from ._sources import Source

__all__ = ["RarDataset"]


def _pair(name: str, data: bytes) -> tuple[str, bytes]:
    return name, data


class RarDataset(Dataset):
    """The files of an archive, or the given members, for a DataLoader.

    An item is `transform(name, data)`, by default the pair of them. Workers may be forked or
    spawned, and a batch is fetched as one job.
    """

    def __init__(
        self,
        archive: Archive | Source,
        members: Iterable[Key] | None = None,
        transform: Callable[[str, bytes], Any] = _pair,
    ) -> None:
        self.archive = archive if isinstance(archive, Archive) else Archive(archive)
        self.transform = transform
        # As bytes, the indices are not copied page by page into each forked worker.
        self._indices = self.archive._handle.select(members).indices()

    def _members(self) -> Sequence[int]:
        return memoryview(self._indices).cast("q")

    def __len__(self) -> int:
        return len(self._members())

    def __getitem__(self, position: int) -> Any:
        member = self.archive[self._members()[position]]
        return self.transform(member.name, self.archive.read(member))

    def __getitems__(self, positions: Sequence[int]) -> list[Any]:
        members = self._members()
        batch = self.archive.load([members[position] for position in positions], align=1)
        return [
            self.transform(name, bytes(data)) for name, data in zip(batch.names, batch, strict=True)
        ]
