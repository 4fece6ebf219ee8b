"""Which formula computes each op on float32, float64 and integers, for each target."""

from functools import partial

from fuser.transforms.maths import elementary, exponential, logarithm, trigonometric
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
    "math.rsqrt": elementary.reciprocal_sqrt,
}

# libdevice's square root is approximate. The others are exact there, but linking it takes time.
_GPU_INTRINSICS = {
    "math.sqrt": "llvm.intr.sqrt",
    "math.absf": "llvm.intr.fabs",
    "math.copysign": "llvm.intr.copysign",
    "math.fma": "llvm.intr.fma",
    "math.floor": "llvm.intr.floor",
    "math.ceil": "llvm.intr.ceil",
    "math.trunc": "llvm.intr.trunc",
    "math.roundeven": "llvm.intr.roundeven",
}

_VECTOR_ROUTINES: dict[str, Formula] = {
    "math.exp": exponential.exp,
    "math.exp2": exponential.exp2,
    "math.expm1": exponential.expm1,
    "math.sinh": exponential.sinh,
    "math.cosh": exponential.cosh,
    "math.tanh": exponential.tanh,
    "math.erf": exponential.erf,
    "math.log": logarithm.log,
    "math.log2": logarithm.log2,
    "math.log10": logarithm.log10,
    "math.log1p": logarithm.log1p,
}
_FLOAT32_VECTOR_ROUTINES: dict[str, Formula] = {
    "math.powf": logarithm.pow_float32,
    "math.erfc": exponential.erfc_float32,
}
_TRIGONOMETRIC = {"math.sin": trigonometric.sin, "math.cos": trigonometric.cos, "math.tan": trigonometric.tan}

_LIBM = {
    "arith.remf": "fmod",
    "math.powf": "pow",
    **{
        f"math.{name}": name
        for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "cbrt", "erfc")
    },
}

_TRANSCENDENTAL = frozenset({*_VECTOR_ROUTINES, *_TRIGONOMETRIC, *_LIBM})


def cpu_formula(name: str, width: int, routines: Routines) -> Formula | None:
    """The formula for the op `name` on elements of `width` bits, or None if LLVM does the op well."""
    if name in _TRIGONOMETRIC:
        for_huge = partial(routines.libm, name.removeprefix("math."), rarely=True)
        return partial(_TRIGONOMETRIC[name], for_huge=for_huge)
    if width == 32 and name in _FLOAT32_VECTOR_ROUTINES:
        return _FLOAT32_VECTOR_ROUTINES[name]
    if name in _LIBM:
        return partial(routines.libm, _LIBM[name])
    return _VECTOR_ROUTINES.get(name) or _EVERYWHERE.get(name)


def gpu_formula(name: str, width: int, routines: Routines) -> Formula | None:
    """As `cpu_formula`. An op for libdevice is kept, but in a routine, so that it need not be inlined."""
    if name in _GPU_INTRINSICS or name in _TRANSCENDENTAL:
        kept = _GPU_INTRINSICS.get(name, name)
        return lambda first, *rest: first.apply(kept, *rest)
    return _EVERYWHERE.get(name)
