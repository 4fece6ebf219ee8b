"""Checks that a jitted function refuses a call, by name and at the user's line."""

import pytest
from agreement import eager

import fuser


def assert_raises_as_numpy(function, args, error, pattern):
    with pytest.raises(error):
        eager(function, *args)
    _assert_raises(function, args, error, pattern)


def assert_unsupported(function, args, pattern):
    eager(function, *args)
    _assert_raises(function, args, fuser.UnsupportedError, pattern)


def _assert_raises(function, args, error, pattern):
    code = function.__code__
    for dynamic in False, True:
        with pytest.raises(error, match=pattern) as caught:
            fuser.jit(function, dynamic=dynamic)(*args)
        assert isinstance(caught.value, fuser.FuserError)
        assert f"{code.co_filename}:{code.co_firstlineno})" in str(caught.value)
