"""Finds the ops that may take a `Shortcut`, because their errors are lost in a rounding to 16 bits.

Each such rounding allows its float32 operand a relative error of under an ulp of the result. That allowance
goes backwards through the ops that cannot magnify a relative error, and every other op allows its operands
none. So in `(exp(x) / 3).astype(float16)` the exponential may be cheap, and in `(exp(x) - 1).astype(float16)`
or `exp(x) > 2` it may not.

An exponential of what is never positive, as in a softmax, cannot overflow. It has shortcuts at any precision.
"""

from __future__ import annotations

from collections import defaultdict

from fuser.dialects.compute_ops import Reduce, Shortcut
from fuser.dialects.function import Function
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import HALVES, Tensor
from fuser.dialects.view_ops import Broadcast, Reshape

# Relative errors.
_HALF_ALLOWS = 2.0**-12
"""An ulp of a float16 is more than twice this."""
_FUNCTION_ERROR = 2.0**-15
_QUOTIENT_ERROR = 2.0**-20
_ROUNDING_ERROR = 2.0**-22
"""By which one op may widen a difference, as it rounds the two sides in opposite directions."""
_SUM_ERROR = 16 * _ROUNDING_ERROR
"""Sums are added in trees, or carry their errors."""
_LEAST_NORMAL = 2.0**-126


def _ops(dialect: str, names: str) -> set[str]:
    return {f"{dialect}.{name}" for name in names.split()}


_HAVE_SHORTCUTS = _ops("math", "exp expm1 log log1p tanh erf sin cos rsqrt")
_SCALE = _ops("arith", "mulf divf")
_KEEP_MAGNITUDE = {*_ops("arith", "negf select extf truncf"), "math.absf"}
_NEVER_MAGNIFY = _KEEP_MAGNITUDE | _ops("arith", "maximumf minimumf") | _ops("math", "sqrt rsqrt tanh erf")
_KEEP_SIGN = _ops("math", "sqrt tanh erf log1p expm1") | _ops("arith", "extf truncf")


def number_in(tensor: Tensor) -> float | None:
    """The float that fills the tensor, if it is a constant."""
    while isinstance(tensor, Broadcast):
        tensor = tensor.source
    return float(tensor.array) if isinstance(tensor, Constant) and not tensor.rank else None


def shortcuts(function: Function) -> dict[Tensor, Shortcut]:
    return _Analysis(function).shortcuts


class _Analysis:
    def __init__(self, function: Function) -> None:
        self._results = set(function.results)
        self._users: dict[Tensor, list[Tensor]] = defaultdict(list)
        self._floors: dict[Tensor, float] = {}
        """Lower bounds, of the tensors that are never negative."""
        self._inexact: set[Tensor] = set()
        """What a transcendental function gives, and what float32 arithmetic makes of that."""
        for tensor in function.tensors():
            self._look_forwards(tensor)

        self._only_scaled: set[Tensor] = set()
        """On their way to 16-bit results these are moved and multiplied, and nothing else."""
        self._passed_on: dict[Tensor, float] = {}
        """The error that an op allows each of its float32 operands."""
        self.shortcuts: dict[Tensor, Shortcut] = {}
        for tensor in reversed(function.tensors()):
            self._look_backwards(tensor)
            if tensor.name == "math.exp" and tensor.dtype == "f32":
                self._look_at_exponent(tensor)

    def _look_forwards(self, tensor: Tensor) -> None:
        for operand in tensor.operands:
            self._users[operand].append(tensor)
        if tensor.dtype != "f32" and tensor.dtype not in HALVES:
            return
        if (floor := self._floor(tensor)) is not None:
            self._floors[tensor] = floor
        follows = tensor.dtype == "f32" and any(o in self._inexact for o in _data(tensor) if o.dtype == "f32")
        if follows or tensor.name in _HAVE_SHORTCUTS:
            self._inexact.add(tensor)

    def _floor(self, tensor: Tensor) -> float | None:
        name, data = tensor.name, _data(tensor)
        if (number := number_in(tensor)) is not None:
            return number if number >= 0 else None
        if name in ("math.exp", "math.absf") or (name == "arith.mulf" and data[0] is data[1]):
            return 0.0
        if not data or not all(operand in self._floors for operand in data):
            return None
        floors = [self._floors[operand] for operand in data]
        if name == "arith.addf":
            return max(floors)
        if tensor.only_moves or name == "arith.select":
            return min(floors)
        return 0.0 if name in _KEEP_SIGN or name == "arith.mulf" or isinstance(tensor, Reduce) else None

    def _look_backwards(self, tensor: Tensor) -> None:
        users, is_half = self._users[tensor], tensor.dtype in HALVES
        if (is_half or tensor not in self._results) and all(map(self._only_scales, users)):
            self._only_scaled.add(tensor)
        if is_half:
            allowed = _HALF_ALLOWS if tensor in self._only_scaled else 0.0
        elif tensor.dtype == "f32" and tensor not in self._results:
            allowed = min(self._passed_on.get(user, 0.0) for user in users)
        else:
            return
        error = _QUOTIENT_ERROR if tensor.name == "arith.divf" else _FUNCTION_ERROR
        if allowed >= error and (shortcut := self._shortcut(tensor)):
            self.shortcuts[tensor] = shortcut
            allowed -= error
        if allowed > 0:
            self._passed_on[tensor] = self._share(tensor, allowed)

    def _look_at_exponent(self, exp: Tensor) -> None:
        (exponent,), users, found = exp.operands, self._users[exp], self.shortcuts.get(exp)
        axes = _axes_of_subtracted_maximum(exponent)
        if axes is None and not (exponent.name == "arith.negf" and exponent.operands[0] in self._floors):
            return
        if found is Shortcut.CLOSE:
            self.shortcuts[exp] = Shortcut.CLOSE_NOT_POSITIVE
        elif found is None:
            is_summed = all(user.name == "sum" and user.reduced_axes == axes for user in users)
            is_only_summed = is_summed and exp not in self._results
            self.shortcuts[exp] = Shortcut.SUMMED_WITH_ONE if is_only_summed else Shortcut.NOT_POSITIVE

    def _only_scales(self, user: Tensor) -> bool:
        scales = user.only_moves or user.name in _SCALE or user.name in _KEEP_MAGNITUDE
        return scales and user in self._only_scaled

    def _shortcut(self, tensor: Tensor) -> Shortcut | None:
        if tensor.name == "arith.divf":
            # A program that has only exact ops keeps NumPy's bits.
            return self._division(tensor.operands[1]) if tensor in self._inexact else None
        if self._only_has_one_added(tensor):
            return Shortcut.PLUS_ONE
        return Shortcut.CLOSE if tensor.name in Shortcut.CLOSE.ops else None

    def _division(self, divisor: Tensor) -> Shortcut:
        if isinstance(divisor, Broadcast) and divisor.source.shape[-1:] in ((), (1,)):
            return Shortcut.REPEATED_DIVISOR
        is_positive = self._floors.get(divisor, 0.0) >= _LEAST_NORMAL
        return Shortcut.POSITIVE_DIVISOR if is_positive else Shortcut.CLOSE

    def _only_has_one_added(self, tensor: Tensor) -> bool:
        has_shortcut = tensor.dtype == "f32" and tensor.name in Shortcut.PLUS_ONE.ops
        return has_shortcut and all(map(_adds_one, self._users[tensor]))

    def _share(self, tensor: Tensor, allowed: float) -> float:
        name, data = tensor.name, _data(tensor)
        if tensor.only_moves or name in _KEEP_MAGNITUDE:
            return allowed
        if self._only_has_one_added(tensor):
            return 0.0  # The allowance was for the sum, which may cancel.
        allowed -= _ROUNDING_ERROR
        if name in _SCALE:
            return allowed / max(1, sum(operand in self._inexact for operand in data))
        never_cancels = all(operand in self._floors for operand in data)
        if name in _NEVER_MAGNIFY or (never_cancels and name in ("arith.addf", "math.log1p")):
            return allowed
        if isinstance(tensor, Reduce):
            keeps_errors = tensor.kind in ("max", "min") or (tensor.kind == "sum" and never_cancels)
            return allowed - _SUM_ERROR if keeps_errors else 0.0
        # This one does cancel, but its operand's shortcut is exact wherever it does.
        return allowed if any(map(self._only_has_one_added, data)) else 0.0


def _data(tensor: Tensor) -> list[Tensor]:
    """The operands that are floats, unlike conditions and indices."""
    return [operand for operand in tensor.operands if not operand.dtype.startswith("i")]


def is_softmax(quotient: Tensor) -> bool:
    """Whether it is `e / e.sum(axes)`, with `e = exp(x - x.max(axes))` in float32.

    That divisor is at least 1, so its reciprocal is normal. Multiplying by it is like dividing an exponential
    that is one more ulp off, which the routines for it have to spare.
    """
    if quotient.name != "arith.divf" or quotient.dtype != "f32" or quotient.operands[0].name != "math.exp":
        return False
    exp, divisor = quotient.operands
    axes = _axes_reduced(divisor, "sum", exp)
    return axes is not None and axes == _axes_of_subtracted_maximum(exp.operands[0])


def _axes_of_subtracted_maximum(difference: Tensor) -> tuple[int, ...] | None:
    if difference.name != "arith.subf":
        return None
    return _axes_reduced(difference.operands[1], "max", difference.operands[0])


def _axes_reduced(spread: Tensor, kind: str, x: Tensor) -> tuple[int, ...] | None:
    """If it repeats that kind of reduction of x over the elements that were reduced, the axes."""
    if not isinstance(spread, Broadcast):
        return None
    kept = spread.source
    reduce = kept.source if isinstance(kept, Reshape) else kept
    if not isinstance(reduce, Reduce) or reduce.kind != kind or reduce.source is not x:
        return None
    lined_up = (1,) * (x.rank - kept.rank) + kept.shape
    with_axes_kept = tuple(1 if axis in reduce.axes else extent for axis, extent in enumerate(x.shape))
    return reduce.axes if lined_up == with_axes_kept else None


def _adds_one(tensor: Tensor) -> bool:
    return tensor.name == "arith.addf" and 1.0 in map(number_in, tensor.operands)
