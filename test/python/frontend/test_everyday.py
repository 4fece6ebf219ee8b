"""The benchmark's everyday functions agree with NumPy."""

import numpy as np
import pytest
from agreement import check

from fuser.tools.everyday import EVERYDAY


@pytest.mark.parametrize("name", EVERYDAY)
def test_each_agrees_with_numpy(name, target):
    case = EVERYDAY[name]

    def in_parts(*arguments):
        result = case.function(*arguments)
        return (result.real, result.imag) if np.iscomplexobj(result) else result

    check(in_parts, case.arguments(np.random.default_rng(0), 140), ulps=32, scale=1, target=target)
