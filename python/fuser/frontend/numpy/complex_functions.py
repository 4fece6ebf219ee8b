"""NumPy's functions on complex operands, as calls of the same functions on their real parts."""

from __future__ import annotations

import inspect
import itertools
import operator
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from fuser.errors import FuserTypeError, UnsupportedError
from fuser.frontend.numpy import complex_maths
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.complex_arrays import (
    ComplexArray,
    Pair,
    TracedComplex,
    computed,
    is_complex,
    joined,
    part_dtype,
    parts_of,
    promotes_as,
    strongly,
)
from fuser.frontend.numpy.operands import asking_numpy, has_traced, is_weak
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import OVERRIDES, RULES, TAKES_COMPLEX, implements, refuse_options
from fuser.frontend.numpy.traced import call

Arguments = tuple[Any, ...]
Options = dict[str, Any]
Handler = Callable[[Any, Arguments, Options], Any]

_HANDLERS: dict[Any, Handler] = {}


def _trace(function: Any, args: Arguments, options: Options) -> Any:
    if function in TAKES_COMPLEX or not is_complex([args, options]):
        return NotImplemented
    if function not in _HANDLERS:
        _refuse(function.__name__)
    return _HANDLERS[function](function, args, options)


OVERRIDES.insert(0, _trace)  # The parts may be what a mask selects, but a selection is never complex.


def _refuse(name: str) -> NoReturn:
    raise fail(UnsupportedError, f"{name} is not supported for complex numbers")


def _handles(names: str, *others: Any) -> Callable[[Handler], Handler]:
    """Names are those in `np`, where this version of it has them."""
    functions = [getattr(np, name) for name in names.split() if hasattr(np, name)]

    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys([*functions, *others], handler))
        return handler

    return register


def _named(function: Any, args: Arguments, options: Options) -> Options:
    """Every argument under the name that the function's rule has for it."""
    signature = inspect.signature(RULES[function].build)
    refuse_options(function.__name__, **{k: v for k, v in options.items() if k not in signature.parameters})
    with asking_numpy(function.__name__):
        return signature.bind(
            *args, **{k: v for k, v in options.items() if k in signature.parameters}
        ).arguments


def _first_and_rest(function: Any, args: Arguments, options: Options) -> tuple[Any, Any, Options]:
    """The first argument, the complex dtype to compute in, and the rest, with the dtype of the parts."""
    (_, first), *others = _named(function, args, options).items()
    rest = dict(others)
    dtype = strongly(first) if rest.get("dtype") is None else np.dtype(rest["dtype"])
    if rest.get("dtype") is not None:
        rest["dtype"] = part_dtype(function.__name__, dtype)
    return first, dtype, rest


def _on_each(function: Any, pair: Pair, *args: Any, **options: Any) -> Any:
    return joined(*(call(function, (part, *args), options) for part in pair))


@_handles("reshape ravel transpose swapaxes moveaxis matrix_transpose expand_dims squeeze broadcast_to copy")
@_handles("flip flipud fliplr rot90 roll tile repeat split array_split hsplit vsplit dsplit unstack")
@_handles("take take_along_axis diagonal diag diagflat tril triu round around nan_to_num")
@_handles(
    "sum cumsum cumulative_sum mean average trace diff trapezoid", np.lib.stride_tricks.sliding_window_view
)
def _part_by_part(function: Any, args: Arguments, options: Options) -> Any:
    first, dtype, rest = _first_and_rest(function, args, options)
    offsets = "initial", "prepend", "append", "returned", "out"  # These would apply to both parts.
    if dtype.kind != "c" or is_complex(rest) or any(rest.get(name) is not None for name in offsets):
        _refuse(f"{function.__name__} with these arguments")
    return _on_each(function, parts_of(first, dtype), **rest)


@_handles("gradient atleast_1d atleast_2d atleast_3d", operator.getitem)
def _part_by_part_in_order(function: Any, args: Arguments, options: Options) -> Any:
    if is_complex([args[1:], options]) or (args[1:] and function not in (np.gradient, operator.getitem)):
        _refuse(f"{function.__name__} with these arguments")
    return _on_each(function, parts_of(args[0], strongly(args[0])), *args[1:], **options)


@_handles("pad")
def _pad(function: Any, args: Arguments, options: Options) -> Any:
    array, dtype, rest = _first_and_rest(function, args, options)
    fills = rest.pop("constant_values", None)
    if dtype.kind != "c":
        _refuse("pad of a real array")
    pairs = zip(parts_of(array, dtype), (None, None) if fills is None else parts_of(fills, dtype))
    return joined(*(call(function, (part,), {**rest, "constant_values": fill}) for part, fill in pairs))


@_handles("shape size ndim")
def _of_real_part(function: Any, args: Arguments, options: Options) -> Any:
    return call(function, (args[0].pair[0], *args[1:]), options)


@_handles("real imag")
def _one_part(function: Any, args: Arguments, options: Options) -> Any:
    part = args[0].pair[function is np.imag]
    return part[...] if isinstance(args[0], ComplexArray) else part


@_handles("angle")
def _angle(function: Any, args: Arguments, options: Options) -> Any:
    z, _, rest = _first_and_rest(function, args, options)
    angle = np.arctan2(z.pair[1], z.pair[0])
    return angle * (180 / np.pi) if rest.get("deg") else angle


_handles("iscomplexobj isrealobj")(lambda function, args, options: function is np.iscomplexobj)
_handles("result_type")(
    lambda function, args, options: np.result_type(*(promotes_as(x) if has_traced(x) else x for x in args))
)


def _to_real(name: str, z: Any, dtype: np.dtype[Any]) -> Any:
    real, imag = parts_of(z, strongly(z))
    if dtype.kind == "b":
        return (real != 0) | (imag != 0)
    message = f"{name}: casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
    return real


@_handles("astype array asarray asanyarray ascontiguousarray asfortranarray")
def _convert(function: Any, args: Arguments, options: Options) -> Any:
    source, dtype, rest = _first_and_rest(function, args, options)
    if not np.can_cast(strongly(source), dtype, casting := rest.pop("casting", "unsafe")):
        message = f"astype: cannot cast from {strongly(source)} to {dtype} according to the rule '{casting}'"
        raise fail(FuserTypeError, message)
    if dtype.kind != "c":
        return call(function, (_to_real(function.__name__, source, dtype).copy(),), rest)
    pair = parts_of(source, dtype)
    result = _on_each(function, pair, **rest)
    is_unchanged = isinstance(source, ComplexArray) and all(map(operator.is_, result.pair, source.pair))
    return source if is_unchanged else result


def _scalar_type(kind: type) -> None:
    def make(x: Any) -> Any:
        z = call(np.asarray, (x, kind), {})
        return z if z.ndim else z[()]

    implements(kind)(make)
    _handles("", kind)(lambda function, args, options: make(*args))


_scalar_type(np.complex64)
_scalar_type(np.complex128)


@_handles("zeros empty ones full zeros_like empty_like ones_like full_like eye")
def _create(function: Any, args: Arguments, options: Options) -> Any:
    (_, first), *others = _named(function, args, options).items()
    rest, is_like = dict(others), function.__name__.endswith("_like")
    dtype = rest.get("dtype") or strongly(first if is_like else rest["fill_value"])
    model = first.pair[0] if isinstance(first, TracedComplex) else first
    rest["dtype"] = part_dtype(function.__name__, dtype)
    if not is_complex(np.dtype(dtype)):
        return _refuse("a real array's fill") if is_complex(rest) else call(function, (model,), rest)
    if "fill_value" in rest:
        fills = parts_of(rest["fill_value"], dtype)
        return joined(*(call(function, (model,), rest | {"fill_value": fill}) for fill in fills))
    real = call(function, (model,), rest)
    return joined(real, np.zeros_like(real))


@_handles("concatenate stack vstack hstack dstack column_stack")
def _join(function: Any, args: Arguments, options: Options) -> Any:
    (_, arrays), *others = _named(function, args, options).items()
    rest, arrays = dict(others), list(arrays)
    dtype = rest.pop("dtype", None) or np.result_type(*map(strongly, arrays))
    if not is_complex(np.dtype(dtype)):
        raise fail(FuserTypeError, f"{function.__name__}: cannot cast complex arrays to {np.dtype(dtype)}")
    reals, imags = zip(*(parts_of(array, dtype) for array in arrays))
    return _on_each(function, (reals, imags), **rest)


@_handles("append")
def _append(function: Any, args: Arguments, options: Options) -> Any:
    array, _, rest = _first_and_rest(function, args, options)
    return call(np.concatenate, ([array, rest["values"]], rest.get("axis")), {})


@_handles("where")
def _where(function: Any, args: Arguments, options: Options) -> Any:
    condition, *choices = args
    condition = condition != 0 if is_complex(condition) else condition
    if len(choices) != 2 or not is_complex(choices):
        return call(function, (condition, *choices[:3]), options)
    dtype = np.result_type(*map(promotes_as, choices))
    return joined(*(np.where(condition, *parts) for parts in zip(*(parts_of(x, dtype) for x in choices))))


@_handles("", operator.setitem)
def _assign(function: Any, args: Arguments, options: Options) -> None:
    array, key, elements = args
    if is_complex(key):
        _refuse("an index")
    if not isinstance(array, ComplexArray):
        array[key] = _to_real("assignment", elements, array.dtype)
        return
    # The elements may be a view of the array, which writing the first part would change.
    real, imag = (part.copy() for part in parts_of(elements, array.dtype, "assignment"))
    array.pair[0][key], array.pair[1][key] = real, imag


@_handles("copyto")
def _copy_to(function: Any, args: Arguments, options: Options) -> None:
    target, _, rest = _first_and_rest(function, args, options)
    source = rest.pop("src")
    _require_castable("copyto", strongly(source), target, rest.pop("casting", "same_kind"))
    target[...] = np.where(rest["where"], source, target) if "where" in rest else source


def _require_castable(name: str, dtype: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(dtype, target.dtype, casting):
        raise fail(
            FuserTypeError, f"{name}: cannot cast from {dtype} to {target.dtype} by the rule '{casting}'"
        )


@_handles("any all count_nonzero")
def _on_nonzero(function: Any, args: Arguments, options: Options) -> Any:
    z, _, rest = _first_and_rest(function, args, options)
    return function(z != 0, **rest)


@_handles("isclose")
def _isclose(function: Any, args: Arguments, options: Options) -> Any:
    a, _, rest = _first_and_rest(function, args, options)
    b, dtype = rest["b"], np.result_type(promotes_as(a), promotes_as(rest["b"]))
    a, b = (joined(*parts_of(x, dtype)) for x in (a, b))
    close = (abs(a - b) <= rest.get("atol", 1e-8) + rest.get("rtol", 1e-5) * abs(b)) & np.isfinite(b) | (
        a == b
    )
    return close | (np.isnan(a) & np.isnan(b)) if rest.get("equal_nan") else close


_handles("allclose")(lambda function, args, options: RULES[function].build(*args, **options))


@_handles("polyval")
def _polyval(function: Any, args: Arguments, options: Options) -> Any:
    coefficients, dtype, rest = _first_and_rest(function, args, options)
    x = joined(*parts_of(rest["x"], np.result_type(dtype, strongly(rest["x"]))))
    return reduce(lambda higher, coefficient: higher * x + coefficient, coefficients, np.zeros_like(x))


@_handles("var std")
def _spread(function: Any, args: Arguments, options: Options) -> Any:
    z, dtype, rest = _first_and_rest(function, args, options)
    if rest.get("dtype") is not None or rest.get("out") is not None:
        _refuse(f"{function.__name__} with these arguments")
    real, imag = (np.var(part, **rest) for part in parts_of(z, dtype))
    return real + imag if function is np.var else np.sqrt(real + imag)


@_handles("", np.linalg.norm)
def _norm(function: Any, args: Arguments, options: Options) -> Any:
    z, _, rest = _first_and_rest(function, args, options)
    return function(abs(z), **rest)


@_handles("matmul vecdot dot vdot inner outer tensordot kron cross convolve correlate einsum")
def _multilinear(function: Any, args: Arguments, options: Options) -> Any:
    """A sum over each way to take one part of each operand, times i for each imaginary part that is taken."""
    if function is np.einsum:
        places = range(1, len(args)) if isinstance(args[0], str) else range(0, len(args) - 1, 2)
    else:
        places = range(2)
    if (
        len(args) <= places[-1]
        or is_complex(options)
        or options.get("dtype")
        or options.get("out") is not None
    ):
        _refuse(f"{function.__name__} with these arguments")
    dtype = np.result_type(*(strongly(args[at]) for at in places))
    conjugated = {np.vecdot: 0, np.vdot: 0, np.correlate: 1}.get(function)
    choices = [enumerate(parts_of(args[at], dtype)[: 1 + is_complex(args[at])]) for at in places]
    sums: list[list[Any]] = [[], []]
    for choice in itertools.product(*choices):
        given = dict(zip(places, (part for _, part in choice)))
        term = call(function, tuple(given.get(at, each) for at, each in enumerate(args)), options)
        turns = sum(-turn if at == conjugated else turn for at, (turn, _) in zip(places, choice)) % 4
        sums[turns % 2].append(-term if turns >= 2 else term)
    totals = (reduce(operator.add, terms) for terms in sums)
    return joined(*(map(as_array, totals) if function in (np.tensordot, np.cross) else totals))


@_handles("", np.ufunc)
def _ufunc(function: Any, args: Arguments, options: Options) -> Any:
    ufunc, method, inputs, settings = args
    name, settings = ufunc.__name__, dict(settings)
    if method == "reduce" and ufunc is np.add:
        return NotImplemented  # It comes back as `sum`.
    if method == "at" and ufunc in (np.add, np.subtract) and isinstance(inputs[0], ComplexArray):
        array, key, values = inputs
        for part, own in zip(array.pair, [part.copy() for part in parts_of(values, array.dtype, name)]):
            ufunc.at(part, key, own)
        return None
    if method == "outer":
        first, second = (x if has_traced(x) else np.asarray(x) for x in inputs)
        inputs = np.reshape(first, (*np.shape(first), *[1] * np.ndim(second))), second
    elif method != "__call__":
        _refuse(f"{name}.{method}")
    (out,), casting = settings.pop("out", (None,)), settings.pop("casting", "same_kind")
    if not is_complex([inputs, settings]):
        result = ufunc(*inputs, casting=casting, **settings)
    elif ufunc.signature:
        result = call(ufunc, inputs, settings)
    else:
        result = _elementwise(ufunc, inputs, casting, **settings)
    if out is None:
        return result
    _require_castable(name, result.dtype, out, casting)
    if not has_traced(out):
        raise fail(UnsupportedError, f"{name}: a traced result cannot be written into a plain array")
    out[...] = result
    return out


def _elementwise(ufunc: np.ufunc, inputs: Arguments, casting: Any, dtype: Any = None, **others: Any) -> Any:
    name = ufunc.__name__
    refuse_options(name, **others)
    types = [x.__class__ if is_weak(x) or type(x) is complex else strongly(x) for x in inputs]
    with asking_numpy(name):
        signature = (*[None] * len(inputs), None if dtype is None else np.dtype(dtype))
        loop = ufunc.resolve_dtypes((*types, None), signature=signature, casting=casting)
    if loop[0].kind != "c" or name not in complex_maths.COMPLEX_VALUED | complex_maths.REAL_VALUED:
        _refuse(name)
    pairs = [parts_of(x, wanted, name) for x, wanted in zip(inputs, loop)]
    if name in complex_maths.REAL_VALUED:
        return complex_maths.REAL_VALUED[name](*pairs)
    exponent = inputs[-1] if ufunc is np.power and type(inputs[-1]) in (int, float) else np.nan
    if exponent == 0.5:
        real, imag = complex_maths.sqrt(pairs[0])
    elif abs(exponent) <= complex_maths.LARGEST_MULTIPLIED_POWER and exponent == int(exponent):
        real, imag = complex_maths.whole_power(pairs[0], int(exponent))
    else:
        real, imag = complex_maths.COMPLEX_VALUED[name](*pairs)
    return joined(computed(real), computed(imag))
