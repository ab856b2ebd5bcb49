"""Shows torch tensors as NumPy arrays over the same memory, or over a copy of it if that is on a GPU."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from lanediff.reference.errors import InputError
from lanediff.reference.types import BY_DTYPE_NAME, Array

if TYPE_CHECKING:
    from torch import Tensor

COMPLEX = ("complex64", "complex128")


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whoever has a tensor has imported torch, so nobody else waits for it."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


class Tensors:
    """Those of one launch. Tensors that share a storage give arrays that share memory."""

    def __init__(self) -> None:
        self._storages: dict[tuple[str, int, int], tuple[Tensor, Array]] = {}

    def as_array(self, name: str, value: object) -> object:
        """What is no tensor stays as it is."""
        if not is_tensor(value):
            return value
        torch = sys.modules["torch"]
        if value.layout is not torch.strided or value.is_meta or value.is_nested:
            raise InputError(f"`{name}` has no plain memory to point to", "pass a dense tensor that has data.")
        dtype = _dtype_of(name, value)
        if not value.numel():
            return np.zeros(tuple(value.shape), dtype)
        storage = value.untyped_storage()
        key = str(value.device), storage.data_ptr(), storage.nbytes()
        if key not in self._storages:
            whole = torch.empty(0, dtype=torch.uint8, device=value.device).set_(storage)
            self._storages[key] = whole, whole.cpu().numpy()
        strides = [stride * dtype.itemsize for stride in value.stride()]
        offset = int(value.storage_offset()) * dtype.itemsize
        return np.ndarray(tuple(value.shape), dtype, self._storages[key][1], offset, strides)

    def send_back(self, changed: list[Array]) -> None:
        """Gives the GPU the storages in which these arrays lie."""
        for whole, copy in self._storages.values():
            if not whole.is_cpu and any(np.may_share_memory(copy, array) for array in changed):
                whole.copy_(sys.modules["torch"].from_numpy(copy))


def _dtype_of(name: str, tensor: Tensor) -> np.dtype[np.generic]:
    spelling = str(tensor.dtype).removeprefix("torch.")
    if spelling in COMPLEX:
        return np.dtype(spelling)
    if spelling not in BY_DTYPE_NAME:
        raise InputError(f"`{name}` holds {spelling}", "pass its bytes, as in `tensor.view(torch.uint8)`.")
    return BY_DTYPE_NAME[spelling].dtype
