from add_tiling import add_tiling
from hypothesis import given

from tiling.testing import assert_sound, cases


@given(cases(add_tiling))
def test_add_tiling(case):
    assert_sound(add_tiling, *case, ub_bytes_per_element=6 * case.dtype.itemsize)
