import dataclasses
import gc
import pickle
import weakref

import handmade
import numpy as np
import pytest

from fuser.errors import FuserError, UnsupportedError
from fuser.program import Program
from fuser.runtime import cpu
from fuser.runtime.memo import CAPACITY, MISS, Memo
from fuser.runtime.plan import Compute
from fuser.signature import Call, Parameters, Passed, Pinned, Returned, flatten

X = np.arange(300, dtype=np.float32)


@pytest.fixture(params=["cpu", "sim"])
def target(request):
    return request.param


def with_signature(artifact=None, **changes):
    return Program(artifact or handmade.artifact(), dataclasses.replace(handmade.SIGNATURE, **changes), "cpu")


def learn(program, memo, *args, **kwargs):
    return program._run(Call(program._signature.parameters, args, kwargs), memo)


@pytest.mark.parametrize(
    "x", [X, X[::-3], X[5:6], X[:0], np.broadcast_to(X[7], 200)], ids=lambda x: f"{x.shape}{x.strides}"
)
def test_chained_kernels_on_any_strides(target, x):
    program = handmade.program(target, ("scale",) * 3)
    for factor in (2.0, -0.5):
        result = program(x, factor)
        np.testing.assert_array_equal(result, ((x * factor + 1) * factor + 1) * factor + 1, strict=True)
        assert result.flags.c_contiguous and result.flags.writeable


def test_misaligned_read_only_input():
    x = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)
    np.testing.assert_array_equal(handmade.program()(x, 2.0), X * 2 + 1)


def test_kernels_can_call_libm():
    np.testing.assert_array_equal(handmade.program("cpu", ("remainder_of",))(X, 7.0), X % 7)


def test_index_error_is_raised_each_time_and_then_forgotten():
    program = handmade.program("cpu", ("check", "scale"))
    x = X.copy()
    x[9] = -400
    for _ in range(2):
        with pytest.raises(IndexError, match="check: index -400 is out of bounds for size 300"):
            program(x, 1.0)
    np.testing.assert_array_equal(program(X.copy(), 1.0), X + 1)


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((X,), TypeError, r"compiled for the arguments \(x, factor\), but got \(x\)"),
        (([X], 1.0), TypeError, r"but got \(x\[0\], factor\)"),
        ((X.astype(np.float64), 1.0), TypeError, r"x of type float32\[:\], but got float64\[300\]"),
        ((X[None], 1.0), TypeError, r"but got float32\[1, 300\]"),
        ((X, 1), TypeError, "factor of type float, but got int 1"),
        ((X, np.float64(1)), TypeError, "factor of type float, but got float64"),
        ((X, np.array(1, np.float32)), TypeError, "factor of type float"),
        ((1.0, 1.0), TypeError, "but got float 1.0"),
        ((X[:13], 1.0), ValueError, "scale: the extent 13 must not be 13"),
    ],
)
def test_refusals(target, args, error, message):
    program = handmade.program(target)
    program(X, 1.0)
    assert isinstance(program._refusal(Call(program._signature.parameters, args, {})), FuserError)
    with pytest.raises(error, match=message):
        program(*args)


def test_profile_is_for_the_simulator():
    assert handmade.program("sim").profile(X, 1.0).requested_bytes == 3 * X.nbytes
    with pytest.raises(UnsupportedError, match='target="sim"'):
        handmade.program().profile(X, 1.0)


def test_repr_and_pickle(target):
    program = handmade.program(target)
    assert repr(program).startswith(f"<fuser.Program scale(x: float32[:], factor: float32) for {target}")
    program(X, 1.0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(program))(X, 2.0), X * 2 + 1)


def test_memo_serves_only_calls_of_the_same_kind():
    memo = Memo()
    x = X[:32]
    learn(handmade.program(), memo, x, 1.0)
    for similar in X[4:36], X[:33], X[1:33], X[:64:2], X[::-1], X[:0]:
        np.testing.assert_array_equal(memo.recall((similar, 3.0), {}), similar * 3 + 1)
    refused = X[:13]
    others = [refused, x.view(np.int32), x.view(">f4"), x[None], np.ma.array(x), [x]]
    for other in others:
        assert memo.recall((other, 1.0), {}) is MISS
    for args, kwargs in [
        ((x, 1), {}),
        ((x, np.float64(1)), {}),
        ((x,), {"factor": 1.0}),
        ((x, 1.0, 1.0), {}),
    ]:
        assert memo.recall(args, kwargs) is MISS


def test_memo_follows_keywords_and_nesting():
    parameters = Parameters((), ("state", "mode", "factor"))
    example = Call(parameters, (), {"state": {"x": [X]}, "mode": "fast", "factor": 1.0})
    leaves = (Passed("array"), Pinned("fast"), Passed("float"))
    program = with_signature(parameters=parameters, arguments=example.structure, argument_leaves=leaves)
    memo = Memo()
    learn(program, memo, factor=2.0, mode="fast", state={"x": [X]})
    result = memo.recall((), {"factor": 5.0, "mode": "".join(["fa", "st"]), "state": {"x": [-X]}})
    np.testing.assert_array_equal(result, -X * 5 + 1)
    assert memo.recall((), {"factor": 5.0, "mode": "slow", "state": {"x": [X]}}) is MISS
    assert memo.recall((), {"factor": 5.0, "mode": "fast", "state": {"y": [X]}}) is MISS


@pytest.mark.parametrize(
    ("pinned", "other"),
    [(0.0, -0.0), (2, 3), (True, False), (np.float32, np.float64), (np.int8(1), np.int8(2)), (2**70, 2**71)],
)
def test_pinned_leaves_are_compared_by_value(pinned, other):
    leaves = (Passed("array"), Passed("float"), Pinned(pinned))
    program = with_signature(arguments=flatten(((0, 0, 0), {}))[1], argument_leaves=leaves)
    for _ in range(2):
        np.testing.assert_array_equal(program(X, 2.0, pinned), X * 2 + 1)
    with pytest.raises(ValueError, match=r"compiled for args\[2\] = "):
        program(X, 2.0, other)


@pytest.mark.parametrize("nesting", [(0, 0), [0, 0], {"a": 0, "b": (0,)}])
def test_several_results(nesting):
    artifact = handmade.artifact("cpu", ("scale", "scale"), results=(1, 0))
    program = with_signature(artifact, results=flatten(nesting)[1], result_leaves=(Returned(),) * 2)
    for _ in range(2):
        leaves, structure = flatten(program(X, 1.0))
        assert structure == flatten(nesting)[1]
        np.testing.assert_array_equal(leaves, [X + 2, X + 1])


def test_memo_drops_its_oldest_entries():
    """C cannot evaluate this plan, so only the calls that it remembers are served."""
    artifact = handmade.artifact()
    plan = dataclasses.replace(artifact.plan, steps=(*artifact.plan.steps, Compute("constant", (2**200,))))
    program, memo = with_signature(dataclasses.replace(artifact, plan=plan)), Memo()
    x = np.arange(2 * CAPACITY + 20, dtype=np.float32)
    for size in range(20, x.size):
        learn(program, memo, x[:size], 1.0)
    known = [size for size in range(20, x.size) if memo.recall((x[:size], 1.0), {}) is not MISS]
    assert known == list(range(x.size - CAPACITY, x.size))


def test_code_is_freed_with_its_program_and_memo(monkeypatch):
    linked = []
    link = cpu.LinkedObject
    monkeypatch.setattr(cpu, "LinkedObject", lambda *args: linked.append(link(*args)) or linked[-1])
    program, memo = handmade.program(), Memo()
    learn(program, memo, X, 1.0)
    code = weakref.ref(linked.pop())
    del program
    gc.collect()
    np.testing.assert_array_equal(memo.recall((X, 2.0), {}), X * 2 + 1)
    memo.clear()
    assert code() is None
