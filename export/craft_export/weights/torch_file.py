"""Read a PyTorch checkpoint without PyTorch, and without running anything that it names."""

import pickle
import re
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from craft_sdk.errors import ModelError
from craft_sdk.support.arrays import Array

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}

_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # what DataParallel and torch.compile put before each name


@dataclass(frozen=True, slots=True)
class _Tensor:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Inert:
    """Stands in for every class and function that a tensor does not need, such as a trainer's settings."""

    def __init__(self, *_: object, **__: object) -> None: ...
    def __setstate__(self, _: object) -> None: ...
    def __setitem__(self, *_: object) -> None: ...
    def extend(self, _: object) -> None: ...


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.storage_types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return type("Inert", (_Inert,), {})  # a fresh class, since a pickle can set attributes on it

    def persistent_load(self, identity: Any) -> str:
        if identity[0] != "storage":
            raise ValueError("it holds a pickled model; save its state_dict() instead")
        self.storage_types[str(identity[2])] = identity[1]
        return str(identity[2])


def read_torch_file(path: Path) -> dict[str, Array]:
    """The tensors of a state dict, unwrapped, and without DataParallel's prefix."""
    try:
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\3\4"
            file.seek(0)
            content, storages = _read_zip(file) if is_zip else _read_legacy(file)
        while isinstance(content, dict) and (
            wrapper := next((key for key in ("craft", "state_dict", "model") if key in content), None)
        ):
            content = content[wrapper]
        if not isinstance(content, dict):
            raise ValueError("it holds no state dict")
        return {
            _WRAPPERS.sub("", name): _to_array(tensor, storages[tensor.storage])
            for name, tensor in content.items()
            if isinstance(tensor, _Tensor)
        }
    except Exception as error:  # unpickling damaged data can raise anything
        raise ModelError(f"{path}: not a readable PyTorch checkpoint ({error or 'it ends early'})") from error


def _read_zip(file: IO[bytes]) -> tuple[object, dict[str, Array]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].split("/")[0]
        with archive.open(f"{root}/data.pkl") as index:
            unpickler = _Unpickler(index)
            content = unpickler.load()
        types = unpickler.storage_types.items()
        return content, {key: np.frombuffer(archive.read(f"{root}/data/{key}"), dtype) for key, dtype in types}


def _read_legacy(file: IO[bytes]) -> tuple[object, dict[str, Array]]:
    """Five pickles (magic, protocol, system, content, storage keys), then each storage after its length."""
    magic, _, _ = (_Unpickler(file).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("wrong magic number")
    unpickler = _Unpickler(file)
    content = unpickler.load()
    storages = {}
    for key in _Unpickler(file).load():
        dtype = np.dtype(unpickler.storage_types[key])
        count = int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return content, storages


def _to_array(tensor: _Tensor, storage: Array) -> Array:
    if np.prod(tensor.shape, dtype=float) > storage.size:
        raise ValueError("a tensor is larger than its storage")
    # Unlike as_strided, this constructor checks that the view stays inside the buffer.
    strides = [stride * storage.itemsize for stride in tensor.strides]
    view: Array = np.ndarray(tensor.shape, storage.dtype, storage, tensor.offset * storage.itemsize, strides)
    return (view.astype(np.uint32) << 16).view(np.float32) if view.dtype == "<u2" else view.copy()
