"""The arrays that callers give as `out`."""

import re
import sys
from typing import Any

from . import _native

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13
_DLPACK_DEFAULT_STREAM = 1
# In a buffer's format: a field's name, and the codes of objects and of ctypes' pointers.
_FIELD_NAME = re.compile(r":[^:]*:")
_POINTER = re.compile(r"[OPXz&]|Z(?![efdg])")


def memory_of(array: Any) -> _native.Memory:
    """A caller's array, once the work that its library has queued on it is ordered before a job."""
    try:
        return _native.Memory(_exported(array))
    except (TypeError, BufferError) as reason:
        raise TypeError(
            "out must be a contiguous, writable array or buffer of numbers or bytes"
        ) from reason


def _exported(array: Any) -> Any:
    """A flat memoryview or a DLPack capsule. _native.Memory refuses a read-only one."""
    # Of an array on the host, only the buffer protocol is sure to say whether it may be written.
    try:
        view = memoryview(array)
    except (TypeError, ValueError, BufferError, RuntimeError):
        return _capsule_of(array)
    if _POINTER.search(_FIELD_NAME.sub("", view.format)):
        raise TypeError("it holds pointers")
    return view.cast("B") if view.nbytes else memoryview(bytearray())


def _capsule_of(array: Any) -> Any:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{type(array).__name__} has neither the buffer protocol nor DLPack")
    is_writable = _says_it_is_writable(array)
    if is_writable is False:
        raise TypeError("it is read-only")
    # The producer makes this stream wait for its own, and the job follows this one.
    is_cuda = array.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    stream = {"stream": _DLPACK_DEFAULT_STREAM} if is_cuda else {}
    try:
        capsule = array.__dlpack__(**stream, max_version=(1, 0), copy=False)
    except TypeError:
        capsule = array.__dlpack__(**stream)
    # Before DLPack 1.0 a capsule has no read-only flag. Immutable arrays give such capsules too.
    if not is_writable and not _native.is_versioned_capsule(capsule):
        raise TypeError("it does not say that it may be written")
    return capsule


def _says_it_is_writable(array: Any) -> bool | None:
    """What the array tells other than through DLPack, or None if nothing."""
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return True
    for name in ("__cuda_array_interface__", "__array_interface__"):
        data = getattr(array, name, {}).get("data")
        if isinstance(data, tuple):
            return not data[1]
    return None
