"""What the traced function gets in place of a call's arguments, and what it has done to them."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Hashable, Iterator, Set
from types import MethodType
from typing import Any, NoReturn

import numpy as np

from fuser.dialects.algebra import Expr
from fuser.errors import FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend.builder import FLOAT64, Value
from fuser.frontend.dynamism import Slot, is_integer
from fuser.frontend.numpy.complex_arrays import ComplexArray, from_pairs
from fuser.frontend.numpy.interception import intercepted
from fuser.frontend.numpy.memory import ArgumentMemory
from fuser.frontend.numpy.numbers import TracedFloat, TracedInt
from fuser.frontend.numpy.proxies import Proxy, make_proxy, writes_to
from fuser.frontend.numpy.randomness import noise_error
from fuser.frontend.numpy.recording import Recording, fail, refuse
from fuser.frontend.numpy.traced import TracedArray, TracedData, TracedScalar
from fuser.frontend.primitives import cast
from fuser.runtime.arrays import ArrayView
from fuser.runtime.dlpack import contiguous_strides
from fuser.runtime.dtypes import is_complex_array, supported_dtype
from fuser.runtime.writing import are_one_view, why_unwritable
from fuser.signature import Call, Passed, Pinned, Structure
from fuser.signature.calls import can_pin, describe_leaf
from fuser.signature.flattening import ALIASES
from fuser.signature.objects import (
    IDENTITY,
    Absent,
    Names,
    has_changeable_attributes,
    is_generator,
    is_singleton,
    reading_key,
)
from fuser.signature.pinned import private_copy
from fuser.signature.structure import CHANGEABLE, Repeated

Path = tuple[int, ...]


class StandIns:
    """Stand-ins for one run of the function. The leaves in `dynamic` are passed at run time.

    An attribute that the call was flattened without gets a stand-in too, so that one run finds all that are
    read. They are listed in `unread`, and such a run is good for nothing else. `twins` share their memory.
    """

    def __init__(self, recording: Recording, call: Call, dynamic: Set[Slot], twins: dict[int, int]) -> None:
        self._twins = twins
        self._memories: dict[int, ArgumentMemory] = {}
        self._recording = recording
        self._parts = call.parts.copy()
        self._arrays = list(call.arrays)
        self._dynamic = set(dynamic)
        self._containers: list[Any] = []
        self._proxies: list[tuple[Any, Proxy]] = []
        self._collections: list[tuple[Any, list[Any]]] = []
        self._copies: list[tuple[Any, Pinned]] = []
        self._paths: dict[int, tuple[Any, Path]] = {}
        self.unread: dict[Hashable, Names] = {}
        self.entries: list[Passed | Pinned] = []
        self.passed: list[int] = []
        """The number of the leaf that each of the builder's arguments is."""
        self.arguments = self._build(call.structure, ())

    def path_of(self, stand_in: Any) -> Path | None:
        """Where it lies among the arguments, if it does."""
        return self._paths.get(id(stand_in), (None, None))[1]

    def changes(self) -> list[tuple[Any, Any]]:
        """Each list or dict that the function changed with its new contents, or object with its writes."""
        for copy, pinned in self._copies:
            if not pinned.matches(copy):
                message = f"the function changed a {type(copy).__name__} that it was given; change a copy"
                raise fail(UnsupportedError, message)
        changes = [(owner, writes) for owner, proxy in self._proxies if (writes := writes_to(proxy))]
        for collection, before in self._collections:
            after = _contents(collection)
            if len(after) != len(before) or any(map(operator.is_not, after, before)):
                changes.append((collection, collection.copy()))
        if changes and not ALIASES.keys() <= self._parts.readings.keys():
            self.unread = {**ALIASES, **self.unread}
        return changes

    def read_more(self, owner: Any, name: str) -> Any:
        """A stand-in for an attribute that the call was flattened without."""
        self.note_unread(owner, sys.intern(name))
        structure = self._parts.take_attribute(owner, name)
        for number in range(len(self._arrays), len(self._parts.leaves)):
            self._arrays.append(describe_leaf(self._parts, number))
            if self._arrays[number] is not None:
                self._dynamic.add((number, None))
        return self._build(structure, (), owner)

    def note_unread(self, owner: Any, name: str | None) -> None:
        key = reading_key(owner)
        names = self.unread.get(key, (IDENTITY,) if is_singleton(owner) else ())
        self.unread[key] = (*names, name)

    def _build(self, structure: Structure, path: Path, owner: Any = None) -> Any:
        """`owner` is the object that has this as an attribute."""
        if structure.container is Absent:
            return Absent
        if structure.container is Repeated:
            return self._containers[structure.keys[0]]
        stand_in = self._leaf() if structure.container is None else self._container(structure, path, owner)
        self._paths.setdefault(id(stand_in), (stand_in, path))
        return stand_in

    def _container(self, structure: Structure, path: Path, owner: Any) -> Any:
        """An object, a list or a dict exists before its children do, since they may lead back to it."""
        number = len(self._containers)
        original = self._parts.containers[number]
        self._containers.append(None)

        def children() -> Iterator[Any]:
            return (self._build(child, (*path, at), original) for at, child in enumerate(structure.children))

        stand_in: Any
        if structure.container is MethodType:
            parts = (original.__func__, self._stand_in_for(owner)) if structure.itself else children()
            function, instance = parts
            # A generator's methods are written in C, and must never see a proxy.
            stand_in = MethodType(_refuse_draw if is_generator(original.__self__) else function, instance)
        elif structure.container is functools.partial:
            function, args, keywords = children()
            stand_in = functools.partial(function, *args, **keywords)
        elif structure.is_object:
            reader = _Reader(self, original, is_pinned=structure.itself is not None)
            stand_in = self._containers[number] = self._open(reader)
            reader.attributes.update(zip(structure.keys, children()))
        elif structure.container in CHANGEABLE:
            stand_in = self._containers[number] = structure.container()
            fill = stand_in.extend if structure.container is list else stand_in.update
            fill(structure.assembler()(list(children())))
            if len(path) > 1:  # The dict of keywords is the function's own.
                self._collections.append((stand_in, _contents(stand_in)))
        else:
            stand_in = structure.assembler()(list(children()))
        self._containers[number] = stand_in
        return stand_in

    def _stand_in_for(self, original: Any) -> Any:
        """A singleton has none."""
        pairs = zip(self._containers, self._parts.containers)
        return next((ours for ours, theirs in pairs if theirs is original), original)

    def _open(self, reader: _Reader) -> Any:
        """An object's proxy. A singleton stays itself, and its proxy serves only its attributes."""
        original, receivers = reader.original, self._recording.receivers
        proxy = make_proxy(reader, intercepted)
        if is_singleton(original):
            receivers[id(original)] = lambda: proxy
            self._proxies.append((original, proxy))
            return original

        def class_proxy() -> Any:
            del receivers[id(type(original))]
            kind = reader.read("__class__")
            return receivers[id(kind)]() if id(kind) in receivers else kind

        receivers.setdefault(id(type(original)), class_proxy)
        self._proxies.append((proxy, proxy))
        return proxy

    def _leaf(self) -> Any:
        number = len(self.entries)
        leaf, array = self._parts.leaves[number], self._arrays[number]
        if (number, None) not in self._dynamic:
            return self._pin(leaf)
        self.entries.append(Passed.like(leaf, array))
        self.passed.append(number)
        return self._number(leaf) if array is None else self._array(number, array)

    def _pin(self, leaf: Any) -> Any:
        try:
            pinned = Pinned(leaf)
        except FuserTypeError as error:
            raise refuse(fail(FuserTypeError, str(error))) from None
        self.entries.append(pinned)
        if is_singleton(leaf):
            is_new = self._paths.get(id(leaf)) is None and has_changeable_attributes(leaf)
            return self._open(_Reader(self, leaf, is_pinned=True)) if is_new else leaf
        copy = private_copy(leaf)
        self._copies.append((copy, pinned))
        return copy

    def _array(self, number: int, array: ArrayView) -> TracedData:
        if can_pin(self._parts, number, array):
            self._recording.pinnable_arrays.add(len(self.passed) - 1)
        is_complex = is_complex_array(self._parts.leaves[number])
        axes = [axis for axis in range(len(array.shape) - is_complex) if (number, axis) in self._dynamic]
        value = self._recording.builder.array_argument(array.dtype, array.shape, axes)
        position = len(self.passed) - 1
        is_row_major = array.strides == contiguous_strides(array.shape, array.dtype.itemsize)
        twin = self._twins.get(position)
        memory = ArgumentMemory(value, is_row_major) if twin is None else self._memories[twin]
        self._memories[position] = memory
        stand_in = TracedArray(memory.given, memory)
        if reason := why_unwritable(self._parts.leaves[number], array):
            stand_in.read_only(FuserValueError, reason)
        return from_pairs(stand_in) if is_complex else stand_in

    def written(self) -> dict[int, Value]:
        """What the function has left in each of the builder's arguments that it wrote to."""
        written = {}
        for position, memory in self._memories.items():
            # Even if its writes change nothing, a twin is listed, since that has each call check it.
            if position in self._twins.values() or (memory.is_written and position not in self._twins):
                written[position] = memory.read()
                if memory.is_reshaped:
                    self._recording.builder.assume_row_major(memory.given)
        return written

    def twins(self) -> dict[int, int]:
        """For each argument that is the very same view as a written one, the first of those views."""
        arrays = {position: self._arrays[self.passed[position]] for position in self._memories}
        twins: dict[int, int] = {}
        for position in (position for position, memory in self._memories.items() if memory.is_written):
            own = arrays[position]
            first, *others = (n for n, other in arrays.items() if own and other and are_one_view(own, other))
            twins |= dict.fromkeys(others, first)
        return twins

    def is_written(self, stand_in: Any) -> bool:
        array = stand_in.pair[0] if isinstance(stand_in, ComplexArray) else stand_in
        memory = array.memory if isinstance(array, TracedArray) else None
        return isinstance(memory, ArgumentMemory) and memory.is_written

    def _number(self, leaf: Any) -> Any:
        builder = self._recording.builder
        if not is_integer(leaf):
            if isinstance(leaf, np.generic):
                return TracedScalar(builder.scalar_argument(supported_dtype(leaf.dtype)))
            return TracedFloat(builder.scalar_argument(FLOAT64))
        size = builder.integer_argument(int(leaf))
        assert isinstance(size, Expr)
        if not isinstance(leaf, np.generic):
            return TracedInt(size)
        return TracedScalar(cast(builder.size_value(size), supported_dtype(leaf.dtype)), size)


class _Reader:
    def __init__(self, stand_ins: StandIns, original: Any, is_pinned: bool) -> None:
        self._stand_ins = stand_ins
        self._is_pinned = is_pinned
        self.original = original
        self.attributes: dict[str, Any] = {}

    def read(self, name: str) -> Any:
        if is_generator(self.original):
            _refuse_draw(self.original)
        if name not in self.attributes:
            self.attributes[name] = self._stand_ins.read_more(self.original, name)
        return self.attributes[name]

    def pin(self) -> None:
        if not self._is_pinned:
            self._stand_ins.note_unread(self.original, IDENTITY)


def _refuse_draw(generator: Any, *args: Any, **options: Any) -> NoReturn:
    raise refuse(noise_error(f"a {generator.__class__.__name__} among the arguments"))


def _contents(collection: Any) -> list[Any]:
    return list(collection) if type(collection) is list else [*collection, *collection.values()]
