"""Rewrites scalar and vector arithmetic into ops that compile to NumPy's answers.

- float16 and bfloat16 values become i16. An op on them widens to float32, computes, and rounds back.
- On the CPU, transcendental ops become our vector routines. On a GPU they are left for libdevice.
- Conversions from floats to integers are defined for every value.
- Maximum and minimum, float vector reductions, and shuffles of any width get direct forms.

Each replacement is a call to a private function that is emitted once per type:

    %y = math.exp %x : vector<8xf32>
    %y = func.call @fuser_exp_f32_x8(%x) : (vector<8xf32>) -> vector<8xf32>
"""

from collections.abc import Iterator
from functools import partial

from mlir import ir

from fuser.dialects.compute_ops import PREDICATES, Shortcut
from fuser.dialects.reader import shortcut_of
from fuser.transforms.machine.model import Machine
from fuser.transforms.maths.across_lanes import FLOAT_COMBINERS, reduce_as_tree, shuffle_by_words
from fuser.transforms.maths.conversions import Converter, float_to_integer, is_half
from fuser.transforms.maths.formulas import LIBDEVICE_OPS, libdevice_formula, own_formula
from fuser.transforms.maths.half_storage import hold_halves_as_integers
from fuser.transforms.maths.lanes import Formula, Lanes, element_of
from fuser.transforms.maths.routines import ROUTINE_MARK, Routines

_MODULES = ("builtin.module", "gpu.module")
_FUNCTIONS = ("func.func", "gpu.func")
_ONLY_MOVE_BITS = ("arith.constant", "arith.select", "arith.bitcast")
_EXTREMA = ("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf")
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


class _Expander:
    def __init__(self, module: ir.Operation, machine: Machine) -> None:
        self._functions = [
            op.operation for op in module.regions[0].blocks[0] if _is_kernel_code(op.operation)
        ]
        self._routines = Routines(module)
        self._converter = Converter(machine.packs_halves, machine.converts_float16)
        self._target_formula = libdevice_formula if machine.has_libdevice else own_formula
        self._inlining_budget = machine.inlining_budget
        self._rules: dict[tuple[object, ...], tuple[str, Formula] | None] = {}

    def run(self) -> None:
        for kernel, function in enumerate(self._functions):
            ops = _ops_within(function)
            # Rules are chosen while the types still say which half an i16 holds.
            rewrites = [(op, rule) for op in ops if (rule := self._rule(op)) is not None]
            shuffles = [op for op in ops if _is_odd_sized_shuffle(op)]
            hold_halves_as_integers(function, ops)
            for op, (name, formula) in rewrites:
                with ir.InsertionPoint(op), op.location:
                    _replace(op, [self._routines.call(name, formula, list(op.operands), kernel)])
            for op in shuffles:
                with ir.InsertionPoint(op), op.location:
                    _replace(op, shuffle_by_words(op))
        self._routines.choose_inlining(self._inlining_budget, LIBDEVICE_OPS)

    def _rule(self, op: ir.Operation) -> tuple[str, Formula] | None:
        """The name and the formula of the routine that replaces `op`, if any does."""
        name = op.name
        if name in _ONLY_MOVE_BITS or not name.startswith(
            ("arith.", "math.", "vector.reduction", "vector.fma")
        ):
            return None
        if len(op.results) != 1:
            return None
        variant = _variant(op)
        key = (name, op.operands[0].type, op.result.type, variant)
        if key not in self._rules:
            self._rules[key] = self._new_rule(*key)
        return self._rules[key]

    def _new_rule(
        self, name: str, operand_type: ir.Type, result_type: ir.Type, variant: str
    ) -> tuple[str, Formula] | None:
        source, result = element_of(operand_type), element_of(result_type)
        if not all(isinstance(element, ir.FloatType | ir.IntegerType) for element in (source, result)):
            return None
        words = [name.partition(".")[2], variant, str(source), "" if result == source else str(result)]
        formula = self._formula(name, source, result, variant)
        return None if formula is None else ("_".join(filter(None, words)), formula)

    def _formula(self, name: str, source: ir.Type, result: ir.Type, variant: str) -> Formula | None:
        if name in ("arith.sitofp", "arith.uitofp") and is_half(result):
            return partial(self._converter.integer_to_half, element=result, signed=name == "arith.sitofp")
        if name in ("arith.extf", "arith.truncf") and (is_half(source) or is_half(result)):
            return lambda x: self._converter.round_to(self._converter.widen(x, source), result)
        if is_half(source) and name in _SIGN_OPS_ON_HALVES:
            return _SIGN_OPS_ON_HALVES[name]

        formula = self._full_width_formula(name, source, result, variant)
        if not is_half(source):
            return formula

        def through_float32(*operands: Lanes) -> Lanes:
            first, *rest = (self._converter.widen(operand, source) for operand in operands)
            if formula is not None:
                value = formula(first, *rest)
            elif name == "arith.cmpf":
                value = first.compare(variant, *rest)
            else:
                value = first.apply(name, *rest)
            return self._converter.round_to(value, result) if is_half(result) else value

        if isinstance(source, ir.F16Type) and name in _EXTREMA:
            return lambda a, b: through_float32(b, a)  # For float16 alone, NumPy's ties go to the first.
        return through_float32

    def _full_width_formula(
        self, name: str, source: ir.Type, result: ir.Type, variant: str
    ) -> Formula | None:
        if name in ("arith.fptosi", "arith.fptoui"):
            return partial(float_to_integer, element=result, signed=name == "arith.fptosi")
        if name == "vector.reduction":
            is_float = isinstance(source, ir.FloatType)
            return partial(reduce_as_tree, FLOAT_COMBINERS[variant]) if is_float else None
        shortcut = Shortcut(variant) if variant in list(Shortcut) else None
        return self._target_formula(name, max(source.width, 32), shortcut, self._routines)


def _variant(op: ir.Operation) -> str:
    """The attribute that helps the op's name pick a formula."""
    if op.name == "arith.cmpf":
        return PREDICATES[op.name][int(op.attributes["predicate"].value)]
    if op.name == "vector.reduction":
        return str(op.attributes["kind"]).removeprefix("#vector.kind<").removesuffix(">")
    shortcut = shortcut_of(op)
    return (
        shortcut.value
        if shortcut and op.name in shortcut.ops and element_of(op.result.type).width <= 32
        else ""
    )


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
