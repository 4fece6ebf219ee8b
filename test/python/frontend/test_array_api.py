"""Library code that is written to the array API standard traces as it is."""

import os
import subprocess
import sys

import numpy as np
import scipy.integrate
import scipy.stats
from agreement import check, sample

X = abs(sample(6, 17, dtype=np.float64)) + 0.1


def described(x):
    return (
        (scipy.stats.zscore(x, axis=1), scipy.stats.skew(x), scipy.stats.kurtosis(x, axis=None)),
        (scipy.stats.gmean(x), scipy.stats.sem(x), scipy.stats.entropy(x, axis=1)),
        (scipy.integrate.trapezoid(x), scipy.integrate.romb(x)),
    )


def test_scipy(target):
    check(described, (X,), (np.where(X > 2, np.nan, X),), ulps=64, scale=1, target=target)


def test_scipy_with_its_own_dispatch_turned_on():
    code = "from test_array_api import X, check, described; check(described, (X,), ulps=64, scale=1)"
    settings = {"SCIPY_ARRAY_API": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)


def test_a_function_that_asks_the_array_for_its_namespace():
    def standardized(x):
        xp = x.__array_namespace__()
        columns = xp.permute_dims(xp.asarray(x, dtype=xp.float64, device=x.device), (1, 0))
        spread = xp.linalg.vector_norm(columns, axis=-1, keepdims=True) / xp.std(x, correction=1)
        return xp.concat([xp.pow(columns / spread, 2), xp.ones((1, x.shape[0]))])

    check(standardized, (X,), ulps=16, dynamic=True)
