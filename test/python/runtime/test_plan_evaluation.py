import dataclasses
import operator

import handmade
import numpy as np
import pytest

from fuser.errors import FuserError
from fuser.runtime.arrays import describe
from fuser.runtime.control import Control, Op
from fuser.runtime.evaluation import buffer_bytes, generate_evaluator
from fuser.runtime.plan import Argument, Buffer, Compute, Launch, Parameter, Plan, Require
from fuser.runtime.validation import validate_plan

INTEGERS = (Argument("index", None),) * 2
READ_BOTH = (Compute("integer", (0,)), Compute("integer", (1,)))


def plan_of(arguments, steps, shape=()):
    return Plan(arguments, steps, (), (Buffer("int8", shape),), (), (0,))


def evaluate(plan, *arguments):
    validate_plan(plan)
    return generate_evaluator(plan)(arguments)


@pytest.mark.parametrize(
    "op", ["add", "sub", "mul", "floordiv", "min", "max", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_arithmetic_is_pythons(op):
    reference = {"min": min, "max": max, "floordiv": lambda a, b: a // b if b else 0}.get(op)
    reference = reference or getattr(operator, op)
    plan = plan_of(INTEGERS, (*READ_BOTH, Compute(op, (0, 1))), (2,))
    for a, b in [(7, 2), (-7, 2), (7, -2), (3, 3), (5, 0), (2**63, 2**63)]:
        assert evaluate(plan, a, b).shapes == ((reference(a, b),),)


def test_select_and_negative_constants():
    plan = plan_of(INTEGERS, (*READ_BOTH, Compute("constant", (-17,)), Compute("select", (0, 1, 2))), (3,))
    assert evaluate(plan, 1, 5).shapes == ((5,),)
    assert evaluate(plan, 0, 5).shapes == ((-17,),)


def test_array_facts():
    steps = (Compute("extent", (0, 1)), Compute("stride", (0, 0)), Compute("misalignment", (0,)))
    x = np.zeros((3, 5), np.int16)[::-1, 1:]
    sizes = evaluate(plan_of((Argument("int16", 2),), steps, (0, 1, 2)), describe(x))
    assert sizes.shapes == ((4, -10, x.ctypes.data % 16),)


@pytest.mark.parametrize(
    ("kind", "error"), [("value", ValueError), ("index", IndexError), ("overflow", OverflowError)]
)
def test_failed_requirement(kind, error):
    plan = plan_of(INTEGERS, (*READ_BOTH, Require(0, "lt", 1, "concat: {lhs} against {rhs} in {f}.py", kind)))
    assert evaluate(plan, 1, 2).shapes == ((),)
    with pytest.raises(error, match=r"^concat: 4 against 2 in \{f\}.py$") as caught:
        evaluate(plan, 4, 2)
    assert isinstance(caught.value, FuserError)


@pytest.mark.parametrize(
    "step",
    [
        Compute("constant", ("print(1)",)),
        Compute("add", (0, "1; print(1)")),
        Compute("print", (0, 1)),
        Compute("add", (0, 2)),
        Compute("add", (0, -1)),
        Compute("add", (0,)),
        Compute("integer", (2,)),
        Compute("extent", (0, 0)),
        Require(0, "== 0 or print(1) ==", 1, ""),
        Require(0, "eq", 1, "", "fatal"),
    ],
    ids=str,
)
def test_invalid_steps_never_become_code(step):
    with pytest.raises(ValueError, match="invalid launch plan: step 2"):
        validate_plan(plan_of(INTEGERS, (*READ_BOTH, step)))


@pytest.mark.parametrize(
    "change",
    [
        {"results": (0, 0)},
        {"results": (1,)},
        {"constants": ()},
        {"buffers": (Buffer("complex64", (0,)),)},
        {"buffers": (Buffer("float32", (len(handmade.STEPS) - 1,)),)},
        {"launches": (Launch("a b", (0, 0, 0), (1, 1, 1), 0, 0, ()),)},
        {"launches": (Launch("k", (0, 0, 0), (1, 1, 1), 0, 0, (Parameter("register", 99),)),)},
    ],
    ids=str,
)
def test_invalid_plans(change):
    with pytest.raises(ValueError, match="invalid launch plan"):
        validate_plan(dataclasses.replace(handmade.artifact("sim").plan, **change))


def test_repeated_squaring_is_cut_short():
    plan = plan_of(INTEGERS, (*READ_BOTH, *(Compute("mul", (r, r)) for r in range(1, 100))))
    with pytest.raises(OverflowError, match="product of sizes"):
        evaluate(plan, 0, 3)


def test_impossible_shapes():
    plan = plan_of(INTEGERS, READ_BOTH, (0, 1))
    assert buffer_bytes(plan, evaluate(plan, 3, 5)) == [15]
    with pytest.raises(ValueError, match="negative"):
        buffer_bytes(plan, evaluate(plan, -3, -5))
    for shape in [(2**40, 2**40), (0, 2**70)]:
        with pytest.raises(MemoryError):
            buffer_bytes(plan, evaluate(plan, *shape))


def test_intermediates_die_at_their_last_use():
    plan = handmade.artifact("sim", ("scale",) * 4, results=(1, 3)).plan
    order = " ".join(
        f"{each.op.name.lower()}{each.first}" for each in Control(plan).instructions if each.op <= Op.LAUNCH
    )
    assert order == (
        "allocate0 launch0 allocate1 launch1 release0 allocate2 launch2 allocate3 launch3 release2"
    )
