import numpy as np
import pytest

from tiling import TensorSpec, TilingError
from tiling.core import arrays, dtypes


@pytest.mark.parametrize("suffix", [".npy", ".BIN"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
@pytest.mark.parametrize("dtype", dtypes.ALL)
def test_round_trip(tmp_path, dtype, shape, suffix):
    spec, path = TensorSpec(shape, dtype), tmp_path / f"x{suffix}"
    full = arrays.array_shape(spec)
    array = np.arange(np.prod(full)).astype(arrays.numpy_dtype(dtype)).reshape(full)
    assert array.nbytes == spec.nbytes
    arrays.save(path, array, "output")
    loaded = arrays.load(path, spec, "input")
    assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (array.dtype, full, array.tobytes())


SPEC = TensorSpec((2, 3), dtypes.FLOAT32)
VALUES = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.mark.parametrize("saved", [np.asfortranarray(VALUES), VALUES.astype(">f4"), VALUES.ravel()])
def test_any_layout_of_npy(tmp_path, saved):
    np.save(tmp_path / "x.npy", saved)
    assert arrays.load(tmp_path / "x.npy", SPEC, "input").tobytes() == VALUES.tobytes()


def copied_as_text(path):
    np.save(path, VALUES)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


@pytest.mark.parametrize(
    ("name", "write", "reason"),
    [
        ("x.npy", lambda path: np.save(path, VALUES.T), r"has shape \[3, 2\]"),
        ("x.npy", lambda path: np.save(path, VALUES.astype("f8")), "holds float64"),
        ("x.npy", lambda path: np.save(path, VALUES.astype(object)), "Python objects"),
        ("x.npy", VALUES.tofile, "not a whole .npy file"),
        ("x.npy", lambda path: path.touch(), "not a whole .npy file"),
        ("x.npy", copied_as_text, "1 B longer than its array"),
        ("x.bin", VALUES.astype("f2").tofile, "fit a dtype of 2 B"),
        ("x.bin", VALUES.ravel()[:5].tofile, "5 elements, not 6"),
        ("x.bin", lambda path: None, "cannot read"),
        ("x.pt", VALUES.tofile, "must be a .npy file"),
    ],
)
def test_refusals(tmp_path, name, write, reason):
    write(tmp_path / name)
    with pytest.raises(TilingError, match=f"^input: .*{reason}"):
        arrays.load(tmp_path / name, SPEC, "input")
