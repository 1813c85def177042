"""The compiled packs against the plain ones, and both against floats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bpfix.compiled import arithmetic, signed
from bpfix.compiled.kernels import kernel
from bpfix.compiled.lanes import allocate_packs, constant, value_in
from bpfix.compiled.packs import maximum, minimum, one_of, width_of


def formula(marker, a, b):
    one = one_of(marker)
    packs = allocate_packs(one, 2)
    packs[0], packs[1] = constant(one, a), constant(one, b)
    result = (packs[0] + packs[1]) * maximum(packs[0], packs[1]) / minimum(packs[0], one)
    return value_in(result, width_of(one) - 1)


@pytest.mark.parametrize("name", ["SINGLE_LANES", "DOUBLE_LANES", "DOUBLE", "LOGARITHMIC", "MAXIMISING"])
def test_packs_compute_what_floats_do(name):
    results = [compute(getattr(arithmetic, name), 0.5, 3.0) for compute in (formula, kernel(formula))]
    assert_allclose(results, 18 if name == "MAXIMISING" else 21, rtol=1e-6)


def test_the_arithmetic_is_the_fastest_that_holds_the_range():
    choose = arithmetic.choose_arithmetic
    assert choose(10, lanes=True, coarse=True) is arithmetic.SINGLE_LANES
    assert choose(100, lanes=True, coarse=True) is choose(10, lanes=True) is arithmetic.DOUBLE_LANES
    assert choose(10, coarse=True) is arithmetic.DOUBLE
    assert choose(400, lanes=True) is arithmetic.LOGARITHMIC


def signed_functions(marker, values, results):
    one = one_of(marker)
    for row, pack in enumerate(signed.rows_as_packs(values, one)):
        signed.rows_as_packs(results[0], one)[row] = signed.exp(pack)
        signed.rows_as_packs(results[1], one)[row] = signed.log(signed.exp(pack))
        signed.rows_as_packs(results[2], one)[row] = signed.uniforms(one, 7, row)


def test_signed_packs_compute_what_numpy_does():
    values = np.linspace(-30, 30, 1600, dtype=np.float32).reshape(100, 16)
    plain, compiled = np.empty((2, 3, 100, 16), np.float32)
    signed_functions(arithmetic.SIXTEEN_SINGLES, values, plain)
    kernel(signed_functions)(arithmetic.SIXTEEN_SINGLES, values, compiled)
    assert_array_equal(compiled, plain)
    assert_allclose(compiled[0], np.exp(values), rtol=3e-6)
    assert_allclose(compiled[1], np.log(compiled[0], dtype=float), rtol=1e-7, atol=3e-7)
    assert abs(compiled[2].mean() - 0.5) < 0.03
