"""Converts dataclasses to JSON and back. Their annotations are the schema, and reading enforces it."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from fuser.errors import FuserValueError
from fuser.signature import Pinned, Structure
from fuser.storage import values

T = TypeVar("T")
_Reader = Callable[[Any, bytes], Any]


def encode(value: Any, data: bytearray) -> Any:
    """A dataclass becomes [class name, *fields]. Bytes go to `data`, and become [offset, length]."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, bytes):
        data += value
        return [len(data) - len(value), len(value)]
    if isinstance(value, Structure):
        return values.encode_structure(value)
    if isinstance(value, tuple | list):
        return [encode(item, data) for item in value]
    if isinstance(value, Pinned):
        return ["Pinned", values.encode_value(value.value)]
    return [type(value).__name__, *(encode(getattr(value, f.name), data) for f in dataclasses.fields(value))]


def decode(expected: type[T], document: Any, data: bytes) -> T:
    try:
        result: T = _reader(typing.cast(Any, expected))(document, data)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FuserValueError(f"it is damaged: {error}") from None
    return result


def _expect(found: Any, kind: type) -> Any:
    if type(found) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(found).__name__}")
    return found


def _read_bytes(found: Any, data: bytes) -> bytes:
    offset, length = (_expect(number, int) for number in _expect(found, list))
    if not 0 <= offset <= offset + length <= len(data):
        raise ValueError(f"{length} bytes at {offset} are outside the file")
    return data[offset : offset + length]


def _read_each(readers: list[_Reader], found: Any, data: bytes) -> tuple[Any, ...]:
    if len(_expect(found, list)) != len(readers):
        raise ValueError(f"expected {len(readers)} items, found {len(found)}")
    return tuple([read(item, data) for read, item in zip(readers, found)])


@functools.cache
def _reader(annotation: Any) -> _Reader:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (int, str):
        return lambda found, data: _expect(found, annotation)
    if annotation is bytes:
        return _read_bytes
    if annotation is Structure:
        return lambda found, data: values.decode_structure(found)
    if origin is Literal:
        return lambda found, data: arguments[arguments.index(found)]
    if origin is tuple and arguments[-1] is ...:
        item = _reader(arguments[0])
        return lambda found, data: tuple([item(each, data) for each in _expect(found, list)])
    if origin is tuple:
        return functools.partial(_read_each, [_reader(argument) for argument in arguments])
    if types.NoneType in arguments:
        present = _reader(arguments[0])
        return lambda found, data: None if found is None else present(found, data)
    records = {record.__name__: (record, _field_readers(record)) for record in arguments or (annotation,)}

    def read_record(found: Any, data: bytes) -> Any:
        record, readers = records[_expect(found, list)[0]]
        # An earlier format lacks the last fields. The record refuses to do without one that has no default.
        return record(*_read_each(readers[: len(found) - 1], found[1:], data))

    return read_record


def _field_readers(record: Any) -> list[_Reader]:
    if record is Pinned:
        return [lambda found, data: values.decode_value(found)]
    return [_reader(annotation) for annotation in typing.get_type_hints(record).values()]
