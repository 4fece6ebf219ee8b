"""Which formula computes each op on float32, float64 and integers, for each target."""

from functools import partial

from fuser.transforms.maths import arctangent, elementary, exponential, logarithm, trigonometric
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
    "math.tanh": exponential.tanh,
    "math.erf": exponential.erf,
    "math.atan": arctangent.atan,
    "math.atan2": arctangent.atan2,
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

_LIBM = {
    "arith.remf": "fmod",
    **{f"math.{name}": name for name in ("asin", "acos", "asinh", "acosh", "atanh", "cbrt", "erfc")},
}

# The ops that libdevice computes with more than an instruction or two.
LIBDEVICE_OPS = frozenset({*_VECTOR_ROUTINES, *_TRIGONOMETRIC, *_LIBM})


def own_formula(name: str, width: int, routines: Routines) -> Formula | None:
    """The formula for the op `name` on elements of `width` bits, or None if LLVM does the op well."""
    if name in _TRIGONOMETRIC:
        for_huge = partial(routines.libm, name.removeprefix("math."), rarely=True)
        return partial(_TRIGONOMETRIC[name], for_huge=for_huge)
    if width == 32 and name in _FLOAT32_VECTOR_ROUTINES:
        return _FLOAT32_VECTOR_ROUTINES[name]
    if name in _LIBM:
        return partial(routines.libm, _LIBM[name])
    return _VECTOR_ROUTINES.get(name) or _EVERYWHERE.get(name)


def libdevice_formula(name: str, width: int, routines: Routines) -> Formula | None:
    """As `own_formula`. An op for libdevice is kept, but in a routine, so that it need not be inlined."""
    if name in LIBDEVICE_OPS:
        return lambda first, *rest: first.apply(name, *rest)
    return _EVERYWHERE.get(name)
