"""Text that would crash or stall the compiler is refused, in the user's own process too."""

import numpy as np
import pytest

import fuser
from fuser.errors import IRError


def chain(step, length):
    return "".join(step.replace("NEW", f"v{n + 1}").replace("OLD", f"v{n}") + "\n" for n in range(length))


def on_sizes(step, length, start="arith.addi %a, %b : index"):
    return f"func.func @f(%a: index, %b: index) {{\n%v0 = {start}\n{chain(step, length)}return\n}}"


def on_axes(step, length):
    start = '%v0 = "iterdomain.axes"(%x) : (tensor<1xf32>) -> !id'
    return (
        f"!id = !iterdomain.id\nfunc.func @f(%x: tensor<1xf32>) {{\n{start}\n{chain(step, length)}return\n}}"
    )


SQUARE = "%NEW = arith.muli %OLD, %OLD : index"
REFUSED = {
    "brackets": ("#a = " + "[" * 100_000, "nest more than 200 deep"),
    "signs": (f"#m = affine_map<(d0) -> ({'- ' * 100_000}d0)>", "nest more than 200 deep"),
    "aliases": ("#v0 = [1]\n" + chain("#NEW = [\n#OLD]", 1000), "nest more than 200 deep"),
    "doubling aliases": ("#v0 = [1]\n" + chain("#NEW = [#OLD, #OLD]", 60), "an alias expands to more than"),
    "rank": (f"!t = tensor<{'1x' * 100_000}f32>", "the rank is over the limit of 64"),
    "binary": ("ML\xefR\0\1\2", "this is not textual IR"),
    "symbol": ('func.func private @"\\FF"()', "a symbol's name must be UTF-8"),
    "file": ('func.func private @f() loc("\\C3":1:1)', "a file's name must be UTF-8"),
    "squared sums": (on_sizes(SQUARE, 60), "the product has too many factors"),
    "squared numbers": (on_sizes(SQUARE, 60, "arith.constant 3 : index"), "does not fit in 64 bits"),
    "deep sizes": (
        on_sizes("%qNEW = arith.floordivsi %OLD, %b : index\n%NEW = arith.maxsi %qNEW, %a : index", 1000),
        "the size nests more than 200 deep",
    ),
    "deep axes": (
        on_axes('%NEW = "iterdomain.stride"(%OLD) {step = -1} : (!id) -> !id', 1000),
        "the axis is over the limit of 256 steps",
    ),
    "doubling axes": (
        on_axes('%NEW = "iterdomain.merge"(%OLD, %OLD) : (!id, !id) -> !id', 60),
        "the axis is over the limit of 256 steps",
    ),
    "rounding": (
        "func.func @f(%x: f32) {\n%y = arith.truncf %x toward_zero : f32 to f16\nreturn\n}",
        "only rounding to nearest",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    text, message = REFUSED[name]
    with pytest.raises(IRError, match=rf"^<text>:\d+:\d+: error: .*{message}"):
        fuser.from_mlir(text)


@pytest.mark.parametrize("limit", ["screening.MAX_TEXT_BYTES", "reader.MAX_OPS"])
def test_size_limits(monkeypatch, limit):
    monkeypatch.setattr(f"fuser.dialects.{limit}", 1)
    with pytest.raises(IRError, match="over the limit of 1 "):
        fuser.from_mlir(on_sizes(SQUARE, 1))


def test_what_only_looks_like_a_hazard_compiles():
    text = f"""// {"(" * 1000} {"-" * 1000} \ud800
    !t = tensor<{"1x" * 64}f32>
    func.func @"caf\\C3\\A9 \\\\FF{"[" * 1000}"(%v0: !t) -> !t {{
      {chain("%NEW = arith.negf %OLD : !t", 3)}
      return %v3 : !t
    }}"""
    assert fuser.from_mlir(text)(np.ones((1,) * 64, np.float32)).item() == -1
