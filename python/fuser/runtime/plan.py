"""The launch plan: all that the host does on a call, as plain data.

A plan reads the sizes of a flat list of arguments, checks what the compiler assumed about them, allocates
buffers and launches kernels. It is the same for every target.
"""

from dataclasses import dataclass
from typing import Literal

Register = int
"""The position in `Plan.steps` of the `Compute` that gives an integer."""

ALIGNMENT = 16
"""An argument's address matters to a plan only modulo this many bytes."""


@dataclass(frozen=True)
class Argument:
    """An array, or a scalar when `rank` is None.

    `dtype` is a NumPy dtype's name, or "index" for an integer that sizes are computed from.
    """

    dtype: str
    rank: int | None


@dataclass(frozen=True)
class Compute:
    """One integer, with Python's semantics (no overflow, division rounds down), except that x // 0 is 0.

    | op | operands |
    |---|---|
    | `constant` | the value |
    | `extent` | an argument's position, an axis |
    | `stride` | an argument's position, an axis; in bytes |
    | `misalignment` | an argument's position; gives its address modulo `ALIGNMENT` |
    | `integer` | the position of an "index" argument |
    | `counter` | a loop's number; gives the iterations that the loop has finished |
    | `add` `sub` `mul` `floordiv` `min` `max` | two registers |
    | `eq` `ne` `lt` `le` `gt` `ge` | two registers; gives 0 or 1 |
    | `select` | three registers: condition, if true, if false |
    """

    op: str
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Require:
    """Refuses the call unless `lhs predicate rhs`. In the message, `{lhs}` and `{rhs}` are the values."""

    lhs: Register
    predicate: str
    """One of the comparisons of `Compute`."""
    rhs: Register
    message: str
    error: str = "value"
    """The kind of error: "value", "index" or "overflow"."""


@dataclass(frozen=True)
class Buffer:
    """C-contiguous memory, aligned to 64 bytes, that kernels write: a result or an intermediate."""

    dtype: str
    shape: tuple[Register, ...]


STATUS_SOURCES = ("status", "deferred_status")


@dataclass(frozen=True)
class Parameter:
    """One 8-byte slot of a kernel's parameters.

    | source | the slot holds |
    |---|---|
    | `argument` | the address of that array's first element, or that scalar's bits in the low bytes |
    | `buffer`, `constant` | its address |
    | `register` | its value, wrapped to 64 bits |
    | `status` | the address of three 64-bit words, the first zero, shared by the call's launches |
    | `deferred_status` | the same on a GPU, but shared by all calls: none waits, a later one reads them |

    A kernel that meets an index out of range swaps `1 + its position in Plan.index_checks` into the first
    status word if that is still zero, and then writes the index and the axis's extent into the other two.
    """

    source: Literal["argument", "buffer", "constant", "register", "status", "deferred_status"]
    position: int = 0


_LINEAR_ALGEBRA = "cholesky det eigh eigvalsh inv pinv qr slogdet solve svd"
LIBRARY_FUNCTIONS = frozenset(
    [
        *["matmul", "sort", "argsort", "partition", "argpartition"],
        *["median", "percentile", "quantile", "nanmedian", "nanpercentile", "nanquantile"],
        *(f"fft.{kind}n" for kind in ("fft", "ifft", "rfft", "irfft")),
        *(f"linalg.{name}" for name in _LINEAR_ALGEBRA.split()),
    ]
)
"""All that a plan can have a library do, by NumPy's names."""


@dataclass(frozen=True)
class LibraryStep:
    """A call of one of `LIBRARY_FUNCTIONS`, with keyword `options` in JSON. `place` ends its error messages.

    `arrays` has the dtype and rank of each operand, and then of each place for the result. For each in turn
    the launch has these parameters: an address, an offset from it, the shape, and the strides in bytes.
    """

    function: str
    options: str
    arrays: tuple[tuple[str, int], ...]
    operand_count: int
    place: str


@dataclass(frozen=True)
class Launch:
    """One run of a kernel, or of the `library_step` that stands in its place. An empty grid skips it.

    On a GPU every parameter is a `.u64`, and `scratch_bytes` is the dynamic shared memory.

    On a CPU the kernel is `void (const int64_t *parameters, int64_t begin, int64_t end, void *scratch)`. It
    runs blocks `begin` to `end` of `grid[0]`, in any division among threads, and each thread brings its own
    `scratch_bytes`, aligned to 64. `work` estimates the whole launch in bytes moved, arithmetic included, so
    that small launches can stay on the calling thread. Kernels may use streaming stores and do not fence.
    """

    kernel: str
    grid: tuple[Register, Register, Register]
    block: tuple[int, int, int]
    scratch_bytes: Register
    work: Register
    parameters: tuple[Parameter, ...]
    library_step: LibraryStep | None = None


@dataclass(frozen=True)
class Action:
    """One step of a plan's control flow. A loop is the actions from a `for` or a `while` to its `end`.

    | op | operands |
    |---|---|
    | `launch` | the launch's position |
    | `for` | the loop's `counter` register, and the register of its count |
    | `while` | the `counter` register, and the buffer whose one bool is tested before each iteration |
    | `swap` | two buffers of one size, which exchange their memory |
    | `end` | none |

    Registers that depend on a counter change with it. Only parameters and counts may be such registers.
    """

    op: Literal["launch", "for", "while", "swap", "end"]
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """`results` are positions in `buffers`, each at most once.

    `constants` are the bytes of captured arrays. In `index_checks`, `{index}` and `{extent}` stand for the
    status words. `written` are the positions of the arguments that kernels change. With no `control`, each
    launch runs once, in order.
    """

    arguments: tuple[Argument, ...]
    steps: tuple[Compute | Require, ...]
    constants: tuple[bytes, ...]
    buffers: tuple[Buffer, ...]
    launches: tuple[Launch, ...]
    results: tuple[int, ...]
    index_checks: tuple[str, ...] = ()
    written: tuple[int, ...] = ()
    control: tuple[Action, ...] = ()

    @property
    def library_steps(self) -> list[LibraryStep]:
        return [launch.library_step for launch in self.launches if launch.library_step]

    @property
    def actions(self) -> tuple[Action, ...]:
        return self.control or tuple(Action("launch", (number,)) for number in range(len(self.launches)))
