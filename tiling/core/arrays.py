"""Tensors as NumPy arrays, and as .npy or raw .bin files. This loads NumPy, so import it on first use."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tiling.core.dtypes import BFLOAT16, COMPLEX32, FLOAT16, DType
from tiling.core.errors import TilingError, show
from tiling.core.output import Content, FilePath, check_outputs, write_whole
from tiling.core.shapes import Shape, TensorSpec


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """NumPy has no complex32, so that is float16 with a last axis of 2."""
    kind: Any = ml_dtypes.bfloat16 if dtype == BFLOAT16 else str(FLOAT16 if dtype == COMPLEX32 else dtype)
    found: np.dtype[Any] = np.dtype(kind)
    return found


def array_shape(spec: TensorSpec) -> Shape:
    return (*spec.shape, 2) if spec.dtype == COMPLEX32 else spec.shape


def as_array(value: object) -> NDArray[np.generic]:
    """`np.asarray`, also for the torch tensors that it refuses: bfloat16, or with a gradient or a device."""
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        return np.asarray(tensor.float()).astype(ml_dtypes.bfloat16)
    return np.asarray(tensor)


def load(path: FilePath, spec: TensorSpec, argument: str, any_dtype: bool = False) -> NDArray[Any]:
    """The tensor in a .npy file, or in a .bin file of raw little-endian elements. Nothing is unpickled.

    A .npy file may be flat. With `any_dtype` it may hold other numbers than `spec` says, and keeps them.
    """
    try:
        array = (
            _npy(path, spec, argument, any_dtype) if _is_npy(path, argument) else _raw(path, spec, argument)
        )
    except OSError as error:
        raise TilingError(argument, f"cannot read {path}: {error.strerror}") from None
    return np.array(array, array.dtype.newbyteorder("="), order="C").reshape(array_shape(spec))


def save(path: FilePath, array: NDArray[Any], argument: str) -> None:
    save_all([path], [array], argument)


def save_all(paths: Iterable[FilePath], arrays: Iterable[NDArray[Any]], argument: str) -> None:
    """Writes .npy or raw .bin, as each name says: all of the files or none."""

    def content(path: FilePath, array: NDArray[Any]) -> Content:
        # NumPy writes a real file through C's buffers, and can miss that the last write failed.
        if _is_npy(path, argument):
            return lambda file: np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
        return lambda file: file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    pairs = zip(paths, arrays, strict=False)
    write_whole({os.fspath(path): content(path, array) for path, array in pairs}, argument)


def check_saving(paths: Sequence[FilePath], argument: str, inputs: Iterable[FilePath | None]) -> None:
    """Refuses, before the work, what `save_all` could not write or should not overwrite."""
    for path in paths:
        _is_npy(path, argument)
    check_outputs(paths, argument, inputs)


def _is_npy(path: FilePath, argument: str) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".bin"):
        raise TilingError(
            argument, f"{show(os.fspath(path))} must be a .npy file, or a .bin file of raw elements"
        )
    return suffix == ".npy"


def _raw(path: FilePath, spec: TensorSpec, argument: str) -> NDArray[Any]:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == spec.nbytes:
            return np.fromfile(file, numpy_dtype(spec.dtype))
        if file.read(6) == b"\x93NUMPY":
            hint = "it starts like a .npy file, so name it that"
        elif spec.elements and size and size % spec.elements == 0:
            hint = f"that would fit a dtype of {size // spec.elements:,} B"
        else:
            hint = f"that is {size / spec.dtype.itemsize:,.15g} elements, not {spec.elements:,}"
    raise TilingError(argument, f"{spec} takes {spec.nbytes:,} B, but {path} has {size:,} B: {hint}")


def _npy(path: FilePath, spec: TensorSpec, argument: str, any_dtype: bool) -> NDArray[Any]:
    try:
        # Mapped, so that a file of the wrong size is refused before it is read.
        open_memmap: Any = np.lib.format.open_memmap  # untyped in older NumPy
        array: NDArray[Any] = open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception as error:  # NumPy's header parser raises many kinds
        raise TilingError(argument, f"{path} is not a whole .npy file of numbers: {error}") from None
    if isinstance(array, np.memmap) and (extra := os.path.getsize(path) - array.offset - array.nbytes):
        cause = "it holds several arrays, or was copied as text"
        raise TilingError(argument, f"{path} is {extra:,} B longer than its array: {cause}")
    wanted, shape = numpy_dtype(spec.dtype), array_shape(spec)
    # The format has no bfloat16: NumPy writes two opaque bytes, and torch users save the bits as integers.
    if spec.dtype == BFLOAT16 and array.dtype.str in ("|V2", "<u2", "<i2"):
        array = array.view(wanted)
    elif array.dtype.newbyteorder("=") != wanted and not (any_dtype and array.dtype.kind in "biufc"):
        raise TilingError(argument, f"{path} holds {array.dtype}, but the tensor is {spec}")
    if array.size * wanted.itemsize != spec.nbytes or (array.ndim > 1 < len(shape) and array.shape != shape):
        held = f"{list(array.shape)} ({array.size:,} values)"
        raise TilingError(argument, f"{path} has shape {held}, but {spec} needs {list(shape)}, or that flat")
    return array
