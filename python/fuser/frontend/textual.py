"""Compiles a function that was written as textual IR."""

from dataclasses import replace
from functools import partial

import numpy as np

from fuser.dialects.algebra import Fact
from fuser.dialects.gather_ops import Gather
from fuser.dialects.source_ops import numpy_name
from fuser.errors import FuserTypeError
from fuser.frontend.dynamism import Dynamism, is_integer
from fuser.frontend.examples import draft_for, facts_of
from fuser.frontend.source import Draft
from fuser.signature import LEAF, Call, Signature
from fuser.transforms.driver import compiler


class TextSource:
    """The arguments are given by position. One result comes back as an array, and several as a tuple."""

    def __init__(self, text: str, check_indices: bool) -> None:
        if not isinstance(text, str):
            raise FuserTypeError(f"from_mlir needs the text of a module, not a {type(text).__name__}")
        self.text = text
        self._check_indices = check_indices
        self._function = compiler.read_text(text)
        self.name = self._function.name

    def draft(self, call: Call, dynamism: Dynamism) -> Draft:
        function = self._function
        self._check(call)
        count = len(function.returned)
        signature = Signature.positional(self.name, call, None if count == 1 else count)
        if self._check_indices:
            facts = facts_of(function, call.leaves, call.arrays)
            return Draft(signature, partial(compiler.compile_text, self.text, facts))
        clamping = function.rewritten(lambda _, op: replace(op, clamp=True) if isinstance(op, Gather) else op)
        return draft_for(call, clamping, signature)

    def _check(self, call: Call) -> None:
        """What the compiler must be able to rely on. The Program checks the rest."""
        declared = self._function.arguments
        if call.kwargs or call.structure.children[0].children != (LEAF,) * len(declared):
            raise FuserTypeError(f"{self.name} takes {len(declared)} arrays or numbers, by position")
        for position, (argument, leaf, array) in enumerate(zip(declared, call.leaves, call.arrays)):
            given = type(leaf).__name__ if array is None else f"{array.dtype}{list(array.shape)}"
            if isinstance(argument, Fact):
                wanted, fits = "an integer", is_integer(leaf)
            elif argument.scalar:
                wanted, fits = "a number", isinstance(leaf, int | float | np.generic)
            else:
                dtype = numpy_name(argument.dtype, argument.unsigned)
                wanted = f"a {dtype} array of rank {argument.rank}"
                fits = array is not None and (array.dtype.name, len(array.shape)) == (dtype, argument.rank)
            if not fits:
                raise FuserTypeError(f"{self.name}: argument {position} must be {wanted}, not {given}")
