"""Which formula computes each op on float32, float64 and integers, for each target."""

from functools import partial

from fuser.dialects.compute_ops import Shortcut
from fuser.transforms.maths import (
    arctangent,
    elementary,
    exponential,
    inverses,
    logarithm,
    saturating,
    shortcuts,
    trigonometric,
)
from fuser.transforms.maths.lanes import Formula, Lanes
from fuser.transforms.maths.routines import Routines

_EVERYWHERE: dict[str, Formula] = {
    "arith.maximumf": elementary.maximum,
    "arith.minimumf": elementary.minimum,
    "arith.maxnumf": elementary.maximum_ignoring_nan,
    "arith.minnumf": elementary.minimum_ignoring_nan,
    "math.isnan": Lanes.is_nan,
    "math.isinf": elementary.is_infinite,
    "math.isfinite": elementary.is_finite,
    "math.ipowi": elementary.integer_power,
    "math.sqrt": elementary.sqrt,
    "math.rsqrt": elementary.reciprocal_sqrt,
}

_VECTOR_ROUTINES: dict[str, Formula] = {
    "math.exp": exponential.exp,
    "math.exp2": exponential.exp2,
    "math.expm1": exponential.expm1,
    "math.sinh": exponential.sinh,
    "math.cosh": exponential.cosh,
    "math.tanh": exponential.tanh_float64,
    "math.erf": exponential.erf_float64,
    "math.atan": arctangent.atan,
    "math.atan2": arctangent.atan2,
    "math.asin": inverses.asin,
    "math.acos": inverses.acos,
    "math.asinh": inverses.asinh,
    "math.acosh": inverses.acosh,
    "math.atanh": inverses.atanh,
    "math.log": logarithm.log,
    "math.log2": logarithm.log2,
    "math.log10": logarithm.log10,
    "math.log1p": logarithm.log1p,
    "math.powf": logarithm.pow_float64,
}
_FLOAT32_VECTOR_ROUTINES: dict[str, Formula] = {
    "math.powf": logarithm.pow_float32,
    "math.erfc": exponential.erfc_float32,
}
_TRIGONOMETRIC = {"math.sin": trigonometric.sin, "math.cos": trigonometric.cos, "math.tan": trigonometric.tan}
_COARSE_TRIGONOMETRIC = {"math.sin": trigonometric.coarse_sin, "math.cos": trigonometric.coarse_cos}
_SATURATING = {"math.tanh": saturating.tanh, "math.erf": saturating.erf}

_LIBM = {"arith.remf": "fmod", "math.cbrt": "cbrt", "math.erfc": "erfc"}

# The ops that libdevice computes with more than an instruction or two.
LIBDEVICE_OPS = frozenset({*_VECTOR_ROUTINES, *_TRIGONOMETRIC, *_LIBM})


def own_formula(name: str, width: int, shortcut: Shortcut | None, routines: Routines) -> Formula | None:
    """The formula for the op `name` on elements of `width` bits, or None if LLVM does the op well."""
    if name in _TRIGONOMETRIC:
        for_huge = partial(routines.libm, name.removeprefix("math."), rarely=True)
        return partial((_COARSE_TRIGONOMETRIC if shortcut else _TRIGONOMETRIC)[name], for_huge=for_huge)
    if shortcut and (name, shortcut) in shortcuts.ON_A_CPU:
        return shortcuts.ON_A_CPU[name, shortcut]
    if width == 32 and name in _SATURATING:
        return partial(_SATURATING[name], saturating.PolynomialTails())
    if width == 32 and name in _FLOAT32_VECTOR_ROUTINES:
        return _FLOAT32_VECTOR_ROUTINES[name]
    if name in _LIBM:
        return partial(routines.libm, _LIBM[name])
    return _VECTOR_ROUTINES.get(name) or _EVERYWHERE.get(name)


def libdevice_formula(name: str, width: int, shortcut: Shortcut | None, routines: Routines) -> Formula | None:
    """As `own_formula`. An op for libdevice is kept, but in a routine, so that it need not be inlined."""

    def from_libdevice(first: Lanes, *rest: Lanes) -> Lanes:
        return first.apply(name, *rest)

    if shortcut and name in _COARSE_TRIGONOMETRIC:
        return partial(_COARSE_TRIGONOMETRIC[name], for_huge=from_libdevice)
    if shortcut and (name, shortcut) in shortcuts.ON_A_GPU:
        return shortcuts.ON_A_GPU[name, shortcut]
    if width == 32 and name in _SATURATING:
        return partial(_SATURATING[name], saturating.HardwareTails())
    return from_libdevice if name in LIBDEVICE_OPS else _EVERYWHERE.get(name)
