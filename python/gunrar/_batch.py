"""Members in memory, as arrays."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

from . import _native
from ._errors import Error

HOST = -1
_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13
_DLPACK_DEFAULT_STREAM = 1


class Array(Protocol):
    """Bytes in one dimension, for any `from_dlpack`, and on the host for `memoryview`."""

    def __dlpack__(self, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...


class Batch:
    """Members that have been loaded into one buffer, on the host or on a GPU.

    The batch is an array of all its bytes, and `batch[i]` or `batch[name]` one of a member's. Both
    speak DLPack, are complete for every CUDA stream, and keep the memory alive. Member i has
    `sizes[i]` bytes from `offsets[i]` on, and the last offset is where the buffer ends. `errors`
    has the failures by position; indexing such a member raises its error.
    """

    def __init__(
        self,
        memory: _native.Memory,
        offsets: Sequence[int],
        sizes: Sequence[int],
        errors: dict[int, Error],
        get_names: Callable[[], list[str]],
    ) -> None:
        self._memory, self._get_names = memory, get_names
        self.offsets, self.sizes, self.errors = offsets, sizes, errors
        self.device = "cpu" if memory.device == HOST else f"cuda:{memory.device}"

    @cached_property
    def names(self) -> list[str]:
        """The members' names, by position."""
        return self._get_names()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, member: int | str) -> Array:
        position = self._positions[member] if isinstance(member, str) else range(len(self))[member]
        if position in self.errors:
            raise self.errors[position]
        return self._memory.view(self.offsets[position], self.sizes[position])

    def __iter__(self) -> Iterator[Array]:
        return (self[position] for position in range(len(self)))

    def _whole(self) -> Array:
        return self._memory.view(0, min(self.offsets[-1], self._memory.size))

    def __dlpack__(self, **options: Any) -> Any:
        return self._whole().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._whole().__dlpack_device__()

    def __repr__(self) -> str:
        return f"<gunrar.Batch of {len(self)} members, {self.offsets[-1]} bytes on {self.device}>"


def device_number(device: object, default: int) -> int:
    """Of "cpu", "cuda" or "cuda:N", or of anything that prints so, such as a torch.device."""
    match = re.fullmatch(r"cpu|(cuda)(?::(\d{1,6}))?", str(device))
    if not match:
        raise ValueError(f'device must be "cpu", "cuda" or "cuda:N", not {device!r}')
    return HOST if not match[1] else int(match[2] or default)


def memory_of(array: Any) -> _native.Memory:
    """A caller's array, once the work that its library has queued on it is ordered before a job."""
    get_device = getattr(array, "__dlpack_device__", None)
    if get_device and get_device()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
        # The producer makes this stream wait for its own, and the job follows this one.
        array = array.__dlpack__(stream=_DLPACK_DEFAULT_STREAM)
    try:
        return _native.Memory(array)
    except TypeError:
        raise TypeError("out must be a contiguous, writable array or buffer") from None
