"""Rewrites scalar and vector arithmetic into ops that compile to NumPy's answers.

- float16 and bfloat16 values become i16. An op on them widens to float32, computes, and rounds back,
  unless the machine has an instruction for pairs of halves with the same result.
- On the CPU, transcendental ops become our vector routines. On a GPU they are left for libdevice.
- Conversions from floats to integers are defined for every value.
- Maximum and minimum, float vector reductions, and shuffles of any width get direct forms.

Each replacement is a call to a private function that is emitted once per type:

    %y = math.exp %x : vector<8xf32>
    %y = func.call @fuser_exp_f32_x8(%x) : (vector<8xf32>) -> vector<8xf32>
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mlir import ir

from fuser.dialects.compute_ops import PREDICATES, Shortcut
from fuser.dialects.reader import shortcut_of
from fuser.transforms.machine.model import Machine
from fuser.transforms.maths.across_lanes import FLOAT_COMBINERS, reduce_as_tree, shuffle_by_words
from fuser.transforms.maths.bfloat16 import Nans
from fuser.transforms.maths.conversion_choices import Converters
from fuser.transforms.maths.conversions import Converter, compare_half_with_zero, float_to_integer, is_half
from fuser.transforms.maths.elementary import maximum_of_either_zero, minimum_of_either_zero
from fuser.transforms.maths.formulas import LIBDEVICE_OPS, libdevice_formula, own_formula
from fuser.transforms.maths.half_storage import hold_halves_as_integers
from fuser.transforms.maths.lanes import Formula, Lanes, element_of
from fuser.transforms.maths.routines import ROUTINE_MARK, Routines

_MODULES = ("builtin.module", "gpu.module")
_FUNCTIONS = ("func.func", "gpu.func")
_ONLY_MOVE_BITS = ("arith.constant", "arith.select", "arith.bitcast")
_EXTREMA = ("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf")
_EITHER_ZERO = "either_zero"
_ZERO = "_zero"
_REDUCING_EXTREMA = {"arith.maximumf": maximum_of_either_zero, "arith.minimumf": minimum_of_either_zero}
# A float32 has more than twice a half's digits, so on halves these have the bits of that op and a rounding.
_PACKED_OPS = ("arith.addf", "arith.subf", "arith.mulf", "arith.cmpf")
_SIGN_OPS_ON_HALVES: dict[str, Formula] = {
    "arith.negf": lambda x: x ^ 0x8000,
    "math.absf": lambda x: x & 0x7FFF,
    "math.copysign": lambda x, y: (x & 0x7FFF) | (y & 0x8000),
}


def expand_kernels(root: ir.Operation, machine: Machine) -> None:
    """Expands the functions of the module `root`, and of the modules inside it.

    A CPU's features change the speed but never the results. Functions that take or return tensors are not
    kernels, and are left alone.
    """
    with root.context, root.location:
        for module in list(_modules(root.operation)):
            _Expander(module, machine).run()


def _modules(op: ir.Operation) -> Iterator[ir.Operation]:
    if op.name in _MODULES:
        yield op
        for child in op.regions[0].blocks[0]:
            yield from _modules(child.operation)


def _is_kernel_code(op: ir.Operation) -> bool:
    if op.name not in _FUNCTIONS or ROUTINE_MARK in op.attributes:
        return False
    signature = op.attributes["function_type"].value
    return not any(
        isinstance(type_, ir.RankedTensorType) for type_ in (*signature.inputs, *signature.results)
    )


@dataclass(frozen=True)
class _Request:
    """All that picks a routine."""

    name: str
    source: ir.Type
    result: ir.Type
    """The element types of the first operand and of the result."""
    variant: str
    converter: Converter

    @property
    def symbol(self) -> str:
        words = [self.name.partition(".")[2], self.variant, str(self.source)]
        words += [str(self.result)] * (self.result != self.source)
        words += ["paired"] * self.converter.paired
        words += [self.converter.nans] * (self.converter.nans is Nans.QUIET)
        return "_".join(filter(None, words))


class _Expander:
    def __init__(self, module: ir.Operation, machine: Machine) -> None:
        self._functions = [
            op.operation for op in module.regions[0].blocks[0] if _is_kernel_code(op.operation)
        ]
        self._routines = Routines(module)
        self._machine = machine
        self._target_formula = libdevice_formula if machine.has_libdevice else own_formula
        self._formulas: dict[_Request, Formula | None] = {}

    def run(self) -> None:
        for kernel, function in enumerate(self._functions):
            ops = _ops_within(function)
            # Formulas are chosen while the types still say which half an i16 holds.
            rewrites = list(self._rewrites(ops))
            shuffles = [op for op in ops if _is_odd_sized_shuffle(op)]
            hold_halves_as_integers(function, ops)
            for op, name, formula in rewrites:
                with ir.InsertionPoint(op), op.location:
                    _replace(op, [self._routines.call(name, formula, list(op.operands), kernel)])
            for op in shuffles:
                with ir.InsertionPoint(op), op.location:
                    _replace(op, shuffle_by_words(op))
        self._routines.choose_inlining(self._machine.inlining_budget, LIBDEVICE_OPS)

    def _rewrites(self, ops: list[ir.Operation]) -> Iterator[tuple[ir.Operation, str, Formula]]:
        """Each op that a routine replaces, with that routine's name and formula."""
        converters = Converters(self._machine, ops)
        for op in filter(_computes, ops):
            source, result = element_of(op.operands[0].type), element_of(op.result.type)
            if not all(isinstance(element, ir.FloatType | ir.IntegerType) for element in (source, result)):
                continue
            request = _Request(op.name, source, result, _variant(op), converters.for_op(op))
            if request not in self._formulas:
                self._formulas[request] = self._formula(request)
            if (formula := self._formulas[request]) is not None:
                yield op, request.symbol, formula

    def _formula(self, request: _Request) -> Formula | None:
        name, source, result, converter = request.name, request.source, request.result, request.converter
        if name in ("arith.sitofp", "arith.uitofp") and is_half(result):
            return partial(converter.integer_to_half, element=result, signed=name == "arith.sitofp")
        if name in ("arith.extf", "arith.truncf") and (is_half(source) or is_half(result)):
            return lambda x: converter.round_to(converter.widen(x, source), result)
        return self._formula_on_halves(request) if is_half(source) else self._full_width_formula(request)

    def _formula_on_halves(self, request: _Request) -> Formula:
        name, source, result, converter = request.name, request.source, request.result, request.converter
        if name in _SIGN_OPS_ON_HALVES:
            return _SIGN_OPS_ON_HALVES[name]
        formula, predicate = self._full_width_formula(request), request.variant.removesuffix(_ZERO)

        def compute(first: Lanes, *rest: Lanes) -> Lanes:
            if formula is not None:
                return formula(first, *rest)
            return first.compare(predicate, *rest) if name == "arith.cmpf" else first.apply(name, *rest)

        def packed(*operands: Lanes) -> Lanes:
            value = compute(*(operand.cast("arith.bitcast", source) for operand in operands))
            return value.bits() if is_half(result) else value

        def through_float32(*operands: Lanes) -> Lanes:
            value = compute(*(converter.widen(operand, source) for operand in operands))
            return converter.round_to(value, result) if is_half(result) else value

        if self._machine.packs_halves and name in _PACKED_OPS:
            return packed
        if name == "arith.cmpf" and request.variant.endswith(_ZERO):
            return lambda x, _: compare_half_with_zero(x, source, predicate)
        if isinstance(source, ir.F16Type) and name in _EXTREMA:
            return lambda a, b: through_float32(b, a)  # For float16 alone, NumPy's ties go to the first.
        return through_float32

    def _full_width_formula(self, request: _Request) -> Formula | None:
        name, variant = request.name, request.variant
        if name in ("arith.fptosi", "arith.fptoui"):
            signed = name == "arith.fptosi"
            return partial(float_to_integer, element=request.result, signed=signed, machine=self._machine)
        if name == "vector.reduction":
            is_float = isinstance(request.source, ir.FloatType)
            return partial(reduce_as_tree, FLOAT_COMBINERS[variant]) if is_float else None
        if variant == _EITHER_ZERO and not is_half(request.source):
            is_native = self._machine.has_float_extrema and request.source.width == 32
            return (lambda a, b: a.apply(name, b)) if is_native else _REDUCING_EXTREMA[name]
        shortcut = Shortcut(variant) if variant in list(Shortcut) else None
        return self._target_formula(name, max(request.source.width, 32), shortcut, self._routines)


def _computes(op: ir.Operation) -> bool:
    is_arithmetic = op.name.startswith(("arith.", "math.", "vector.reduction", "vector.fma"))
    return is_arithmetic and op.name not in _ONLY_MOVE_BITS and len(op.results) == 1


def _variant(op: ir.Operation) -> str:
    """The attribute that helps the op's name pick a formula."""
    if op.name == "arith.cmpf":
        predicate = PREDICATES[op.name][int(op.attributes["predicate"].value)]
        is_sign_test = predicate in ("olt", "ole", "ogt", "oge") and _is_zero(op.operands[1])
        return predicate + _ZERO * is_sign_test
    if op.name == "vector.reduction":
        return str(op.attributes["kind"]).removeprefix("#vector.kind<").removesuffix(">")
    if op.name in _REDUCING_EXTREMA:
        return _EITHER_ZERO if "nsz" in str(op.attributes["fastmath"]) else ""
    shortcut = shortcut_of(op)
    applies = shortcut and op.name in shortcut.ops and element_of(op.result.type).width <= 32
    return str(shortcut) if applies else ""


def _is_zero(value: ir.Value) -> bool:
    """Whether it is that constant, or a splat of it."""
    if not isinstance(source := value.owner, ir.OpView | ir.Operation):
        return False
    name = source.operation.name
    if name == "vector.broadcast":
        return _is_zero(source.operands[0])
    written = source.attributes["value"] if name == "arith.constant" else None
    return isinstance(written, ir.FloatAttr) and written.value == 0


def _is_odd_sized_shuffle(op: ir.Operation) -> bool:
    if op.name != "gpu.shuffle":
        return False
    type_ = op.operands[0].type
    return isinstance(type_, ir.FloatType | ir.IntegerType) and type_.width != 32


def _ops_within(function: ir.Operation) -> list[ir.Operation]:
    ops = []

    def collect(op: ir.Operation) -> ir.WalkResult:
        ops.append(op)
        return ir.WalkResult.ADVANCE

    function.walk(collect)
    return ops[:-1]  # The walk ends with the function itself.


def _replace(op: ir.Operation, values: list[ir.Value]) -> None:
    for result, value in zip(op.results, values):
        result.replace_all_uses_with(value)
    op.erase()
