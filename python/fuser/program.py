"""A compiled function: its kernels, what it assumes about its arguments, and how to run it."""

import functools
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from fuser.errors import FuserError, FuserTypeError, FuserValueError, UnsupportedError
from fuser.runtime import dynamo, writing
from fuser.runtime.arrays import ArrayView
from fuser.runtime.artifact import Artifact, Kernel
from fuser.runtime.dtypes import DTYPES, is_complex_array
from fuser.runtime.evaluation import Sizes, generate_evaluator
from fuser.runtime.memo import MISS, Candidate, Memo, could_match
from fuser.runtime.plan import Argument
from fuser.runtime.status import DeferredChecks
from fuser.runtime.validation import validate_artifact
from fuser.signature import Call, Passed, Pinned, Returned, Signature
from fuser.storage import container, records

if TYPE_CHECKING:
    from fuser.profiling import ProgramProfile
    from fuser.runtime import _native

Target = Literal["cpu", "cuda", "sim"]


@dataclass(frozen=True)
class _Saved:
    artifact: Artifact
    signature: Signature
    target: Target


class Program:
    """One compilation of a function, for one target. Calling it runs its kernels.

    Get one from `jitted.compile(*args)` or `fuser.load(path)`. It refuses arguments that break what it was
    compiled for.
    """

    def __init__(
        self, artifact: Artifact, signature: Signature, target: Target, deferred: DeferredChecks | None = None
    ) -> None:
        validate_artifact(artifact)
        _validate_pairing(artifact, signature, target)
        self._artifact = artifact
        self._signature = signature
        self.target = target
        self._deferred = deferred or DeferredChecks()  # A function's Programs share theirs.
        self._memo = Memo()
        self._evaluate = generate_evaluator(artifact.plan)
        self._executable: Any = None
        self._note_write: Callable[[Any], None] | None = writing.note_write
        self._uses_pool = True

    @dynamo.entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self._memo.recall(args, kwargs)
        return self._call_anew(args, kwargs) if result is MISS else result

    @dynamo.untraced
    def _call_anew(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._run(self._signature.flatten(args, kwargs), self._memo)

    def _refusal(self, call: Call) -> FuserError | None:
        """The error that running this call would raise before any kernel, or None if it is accepted."""
        try:
            self._accept(call)
        except FuserError as error:
            return error.with_traceback(None)
        return None

    def _run(self, call: Call, memo: Memo | None = None, family: Sequence["Program"] = ()) -> Any:
        """Runs a flattened call, and teaches `memo` to serve others of its kind.

        Each of those goes to the first Program of the `family` that accepts it, or else to this one.
        """
        arguments, sizes = self._accept(call)
        try:
            results = self._load().run(arguments, sizes)
        finally:
            if self._note_write:
                for position in self._artifact.plan.written:
                    self._note_write(call.leaves[self._signature.passed_leaves[position]])
        if memo is not None and (runner := self._runner(call)):
            from fuser.runtime.native_plan import encode_sizes

            chosen = self._candidate(runner)
            candidates = [
                chosen if program is self else program._candidate(program._runner(call))
                for program in dict.fromkeys([*family, self])
                if program._takes_kind(call)
            ]
            memo.remember(call, candidates, chosen, encode_sizes(self._artifact.plan, sizes))
        return self._signature.nest_results(results, call.args, call.kwargs)

    def profile(self, /, *args: Any, **kwargs: Any) -> "ProgramProfile":
        """Runs on the simulator, and gives its counts of memory traffic and instructions for each kernel.

        From those it predicts each kernel's share of a GPU's bandwidth. A call on 64 MiB or more is counted
        from a sample of its blocks, and writes to no argument.
        """
        if self.target != "sim":
            raise UnsupportedError(
                f'profile needs a Program for target="sim"; this one is for "{self.target}"'
            )
        from fuser.profiling import ProgramProfile

        launches, shapes, sampled = self._load().count(*self._accept(self._signature.flatten(args, kwargs)))
        ptx = {kernel.name: kernel.ptx or "" for kernel in self.kernels}
        return ProgramProfile(launches, shapes, sampled, ptx, self._artifact.arch or "")

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """The kernels, in launch order."""
        return self._artifact.kernels

    @property
    def pipeline(self) -> list[str]:
        """The `fuser-opt` flags, one per pass, that take `ir()` to this Program's code."""
        return list(self._artifact.pipeline)

    def ir(self, after: str | None = None) -> str:
        """The MLIR text as traced, or after the named pass."""
        if after is None:
            return self._artifact.traced_text
        from fuser.transforms.driver.inspection import ir_after

        return ir_after(self._artifact.traced_text, self._artifact.pipeline, after)

    def explain(self) -> str:
        """Each kernel, its schedule and bytes, and the reason for every cut, recomputation and staging."""
        return self._artifact.explanation

    def graphviz(self) -> str:
        """Graphviz source that draws the ops, grouped into their kernels."""
        from fuser.transforms.driver.drawing import draw

        return draw(self._artifact.traced_text, self._artifact.pipeline)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file for `fuser.load`. A failure leaves any old file whole."""
        data = bytearray()
        document = records.encode(_Saved(self._artifact, self._signature, self.target), data)
        container.write(Path(path), document, bytes(data))

    def __repr__(self) -> str:
        passed = iter(self._artifact.plan.arguments)
        arguments = ", ".join(
            f"{name}={leaf.value!r}" if isinstance(leaf, Pinned) else f"{name}: {_spell(next(passed))}"
            for name, leaf in zip(self._signature.leaf_names(), self._signature.argument_leaves)
        )
        target = " ".join(filter(None, (self.target, self._artifact.arch)))
        schedules = ", ".join(kernel.schedule for kernel in self.kernels) or "none"
        return f"<fuser.Program {self._signature.name}({arguments}) for {target}; kernels: {schedules}>"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        """A notebook shows the drawing where Graphviz is installed, and the explanation elsewhere."""
        bundle = {"text/plain": f"{self!r}\n{self.explain()}"}
        if dot := shutil.which("dot"):
            bundle["image/svg+xml"] = subprocess.run(
                [dot, "-Tsvg"], input=self.graphviz(), capture_output=True, encoding="utf-8", check=True
            ).stdout
        return bundle

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._artifact, self._signature, self.target)

    def _load(self) -> Any:
        """Loads the code on the first run. Threads that race here each get a working copy, with no lock."""
        if self._executable is None:
            self._executable = self._new_executable()
        return self._executable

    def _new_executable(self) -> Any:
        """Each is imported on first need: one loads the C module, one the driver and one the simulator."""
        if self.target == "cpu":
            from fuser.runtime.cpu import CpuExecutable

            return CpuExecutable(self._artifact, self._uses_pool)
        if self.target == "sim":
            from fuser.runtime.sim import SimExecutable

            return SimExecutable(self._artifact, self._deferred)
        from fuser.runtime.cuda import CudaExecutable

        returns_numbers = Returned("python_scalar") in self._signature.result_leaves
        return CudaExecutable(self._artifact, self._deferred, returns_numbers)

    def _runner(self, call: Call) -> "_native.Runner | None":
        """What runs calls of this kind from C, if the code is loaded and anything can."""
        arrays = [array for array in call.arrays if array is not None]
        return None if self._executable is None else self._executable.runner(arrays)

    def _candidate(self, runner: "_native.Runner | None") -> Candidate:
        plan = self._artifact.plan
        return Candidate(
            self._signature, plan.arguments, plan.written, self._native_plan, runner, self._note_write
        )

    @functools.cached_property
    def _native_plan(self) -> "_native.Plan":
        from fuser.runtime.native_plan import encode_plan

        return encode_plan(self._artifact.plan)

    def _takes_kind(self, call: Call) -> bool:
        """Whether only its sizes and the values of its numbers could keep this call from being accepted."""
        try:
            self._arguments(call, could_match)
        except FuserError:
            return False
        return True

    def _accept(self, call: Call) -> tuple[list[Any], Sizes]:
        """The plan's arguments and the sizes that follow from them. Raises if any assumption is broken."""
        arguments = self._arguments(call, Pinned.matches)
        if self._artifact.plan.written:
            self._check_written(call, arguments)
        return arguments, self._evaluate(arguments)

    def _check_written(self, call: Call, arguments: list[Any]) -> None:
        signature, written = self._signature, self._artifact.plan.written

        def name(argument: int) -> str:
            return signature.leaf_names()[signature.passed_leaves[argument]]

        for position in written:
            leaf = call.leaves[signature.passed_leaves[position]]
            if reason := writing.why_unwritable(leaf, arguments[position]):
                raise FuserValueError(f"{signature.name} writes to {name(position)}: {reason}")
        for other, position in signature.twins:
            if position in written and not writing.are_one_view(arguments[position], arguments[other]):
                raise FuserValueError(
                    f"{signature.name} was compiled for {name(position)} and {name(other)} as one array"
                )
        for position, other in sorted(writing.overlaps(arguments, written)):
            if (other, position) not in signature.twins:
                raise FuserValueError(
                    f"{signature.name} writes to {name(position)}, which overlaps {name(other)} in memory; "
                    "pass a copy of one, or pass the whole array and slice it in the function"
                )

    def _arguments(self, call: Call, matches: Callable[[Pinned, Any], bool]) -> list[Any]:
        signature = self._signature
        if not signature.arguments.resembles(call.structure):
            given = signature.parameters.leaf_names(call.structure)
            nesting = ", nested differently" if given == signature.leaf_names() else ""
            raise FuserTypeError(
                f"{signature.name} was compiled for the arguments ({', '.join(signature.leaf_names())}), "
                f"but got ({', '.join(given)}){nesting}"
            )
        if call.device is not None and self.target != "cuda":
            raise FuserValueError(
                f'{signature.name} was compiled for "{self.target}", but got arrays on a GPU'
            )
        declared = self._artifact.plan.arguments
        arguments: list[Any] = []
        for position, (entry, leaf, array) in enumerate(
            zip(signature.argument_leaves, call.leaves, call.arrays)
        ):
            if isinstance(entry, Pinned):
                if not matches(entry, leaf):
                    raise FuserValueError(self._mismatch(position, f"= {entry.value!r}", leaf, array))
                continue
            argument = declared[len(arguments)]
            if not _fits(entry, argument, leaf, array):
                expected = _spell(argument) if entry.type in ("array", "scalar") else entry.type
                raise FuserTypeError(self._mismatch(position, f"of type {expected}", leaf, array))
            arguments.append(leaf if array is None else array)
        return arguments

    def _mismatch(self, position: int, expected: str, leaf: Any, array: ArrayView | None) -> str:
        given = f"{type(leaf).__name__} {leaf!r}" if array is None else f"{array.dtype}{list(array.shape)}"
        given = f"{leaf.dtype}{list(leaf.shape)}" if is_complex_array(leaf) else given
        name = self._signature.leaf_names()[position]
        return f"{self._signature.name} was compiled for {name} {expected}, but got {given}"


def load(path: str | os.PathLike[str]) -> Program:
    """Reads a file that `Program.save` wrote. It holds machine code, so load only files that you trust."""
    try:
        saved = records.decode(_Saved, *container.read(Path(path)))
        program = Program(saved.artifact, saved.signature, saved.target)
        if program.target == "cpu":
            from fuser.runtime.linker import require_features

            require_features(program._artifact.cpu_features)
    except FuserError as error:
        raise type(error)(f"cannot load {os.fspath(path)}: {error}") from None
    return program


def _spell(argument: Argument) -> str:
    if argument.rank is None:
        return "int" if argument.dtype == "index" else argument.dtype
    return f"{argument.dtype}[{', '.join(':' * argument.rank)}]"


def _fits(entry: Passed, argument: Argument, leaf: Any, array: ArrayView | None) -> bool:
    if array is not None:
        is_alike = array.dtype is DTYPES.get(argument.dtype) and len(array.shape) == argument.rank
        return is_alike and entry == Passed.like(leaf, array)
    if not isinstance(leaf, int | float | np.generic):
        return False
    if entry.type != "scalar":
        return entry == Passed.like(leaf, None)
    if argument.dtype == "bool":
        return isinstance(leaf, bool | np.bool)
    return "float" in argument.dtype or isinstance(leaf, int | np.integer | np.bool)


def _has_form(leaf: Returned, rank: int) -> bool:
    return {"array": True, "complex_array": rank > 0, "complex_scalar": rank == 1}.get(leaf.form, rank == 0)


def _validate_pairing(artifact: Artifact, signature: Signature, target: str) -> None:
    plan = artifact.plan
    passed = [leaf for leaf in signature.argument_leaves if isinstance(leaf, Passed)]
    returned = [leaf for leaf in signature.result_leaves if isinstance(leaf, Returned)]
    if target not in get_args(Target) or (target == "cpu") != (artifact.arch is None):
        raise FuserValueError(f"code for {artifact.arch or 'the CPU'} cannot serve the target {target!r}")
    if not (
        [child.container for child in signature.arguments.children] == [tuple, dict]
        and len(signature.arguments.paths()) == len(signature.argument_leaves)
        and len(signature.results.paths()) == len(signature.result_leaves)
        and [leaf.type in ("array", "complex_array") for leaf in passed]
        == [a.rank is not None for a in plan.arguments]
        and len(returned) == len(plan.results)
        and all(
            0 <= twin < len(passed) and plan.arguments[twin].rank is not None for twin, _ in signature.twins
        )
        and all(first in plan.written for _, first in signature.twins)
        and all(_has_form(leaf, len(plan.buffers[r].shape)) for leaf, r in zip(returned, plan.results))
    ):
        raise FuserValueError(f"the signature of {signature.name} does not match its launch plan")
