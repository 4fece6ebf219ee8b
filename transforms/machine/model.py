"""What the passes may ask of any machine."""

from __future__ import annotations

from typing import ClassVar, Literal


class Machine:
    """A kernel runs as blocks. A GPU's block has many threads; a CPU's is a stretch of one thread's work.

    Costs are in units of one simple instruction applied to one element.
    """

    kind: ClassVar[Literal["cpu", "gpu"]]
    """Picks the folder of schedulers and of lowering. Shared code asks for the facts below instead."""
    name: str

    thread_bindings: ClassVar[tuple[str, ...]]
    """The bindings whose iterations run side by side in a block. Any others run in sequence."""
    max_threads: ClassVar[int]
    warp_size: ClassVar[int]
    """The threads that can exchange registers."""

    tile_alignment: ClassVar[int]
    bank_bytes: ClassVar[int]
    """Of the memory that holds tiles; 0 if no two accesses contend for a bank."""
    set_bytes: ClassVar[int] = 0
    """If tiles lie in a cache, its line: rows an odd number of these apart spread over all its sets."""
    tile_store_cost: ClassVar[float]
    tile_load_cost: ClassVar[float]
    launch_cost: ClassVar[float]

    column_run: ClassVar[int]
    """The columns that one block must take for a reduction down them to stream from memory."""
    longest_whole_row: ClassVar[int]
    """Elements. Up to this a row stays near one block, and one kernel reduces it sooner than two."""
    longest_kept_row: ClassVar[int]
    """Elements. A longer row comes from memory again for each pass over it."""
    row_chunk: ClassVar[int]
    """Elements: a block's share of a row that is cut."""

    walked_columns: ClassVar[int]
    """The fewest columns for a block that scans down them."""
    scatters_atomically: ClassVar[bool]
    """Whether its threads are too many and too slow to take a scatter's elements in turn."""

    has_libdevice: ClassVar[bool]
    """Whether a library supplies the maths functions."""
    packs_halves: ClassVar[bool]
    """Whether a register holds a pair of 16-bit floats, which one instruction adds, multiplies or rounds."""
    has_float_extrema: ClassVar[bool]
    """Whether one instruction gives the larger or smaller of two float32s, and NaN if either is."""
    inlining_budget: ClassVar[int]
    """The ops that inlining maths routines may add to one kernel: a few tenths of a second to compile."""

    @property
    def vector_bytes(self) -> int:
        raise NotImplementedError

    @property
    def converts_float16(self) -> bool:
        raise NotImplementedError

    @property
    def byte_cost(self) -> float:
        """Of moving a byte to or from memory: the machine's arithmetic rate over its bandwidth."""
        raise NotImplementedError

    @property
    def blocks_to_fill(self) -> int:
        """With fewer blocks than this, a launch leaves part of the machine idle."""
        raise NotImplementedError

    @property
    def walks_to_fill(self) -> int:
        """As `blocks_to_fill`, for rows that are each scanned from end to end."""
        return self.blocks_to_fill

    @property
    def row_registers(self) -> int:
        """The 32-bit registers in which a block may keep a row between its passes over it."""
        raise NotImplementedError

    @property
    def tile_budget(self) -> int:
        """The bytes that a block's tiles should stay within, where they can be made smaller."""
        raise NotImplementedError

    @property
    def row_budget(self) -> int:
        """The bytes for tiles that cannot be made smaller, such as whole rows."""
        raise NotImplementedError

    @property
    def tile_limit(self) -> int | None:
        """The bytes that the compiler's own choices must never pass, if there is such a limit."""
        raise NotImplementedError

    @property
    def tile_capacity(self) -> int | None:
        """The bytes past which a kernel cannot be launched, if there is such a limit."""
        raise NotImplementedError

    @property
    def streaming_bytes(self) -> int | None:
        """Results this large would not stay in cache beside their inputs, and bypass it if they can."""
        raise NotImplementedError
