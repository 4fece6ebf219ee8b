"""Converts the Python values in a signature to JSON and back. Only plain data passes, so nothing is run."""

import collections
import dataclasses
import struct
import sys
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from fuser.errors import UnsupportedError
from fuser.runtime.dtypes import DTYPES
from fuser.signature import LEAF, MAX_NESTING, Structure
from fuser.signature.objects import Absent
from fuser.signature.structure import MAPPINGS, SEQUENCES, Changes, Repeated, Unknown, as_key

_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float} | {
    f"numpy.{name}": dtype.type for name, dtype in DTYPES.items()
}
_NAMED: tuple[type, ...] = (*SEQUENCES, *MAPPINGS, MethodType, SimpleNamespace, Absent, Repeated, Changes)
_CONTAINERS = {container.__name__: container for container in _NAMED}


def encode_value(value: Any) -> Any:
    if value is None or type(value) in (bool, int, str):
        return value
    if value is Ellipsis:
        return ["ellipsis"]
    if type(value) is float:
        return ["float", struct.pack("<d", value).hex()]
    if type(value) is bytes:
        return ["bytes", value.hex()]
    if type(value) is tuple:
        return ["tuple", *map(encode_value, value)]
    if type(value) is slice:
        return ["slice", *map(encode_value, (value.start, value.stop, value.step))]
    if isinstance(value, np.dtype) and value in DTYPES.values():
        return ["dtype", value.name]
    if isinstance(value, np.generic) and value.dtype in DTYPES.values():
        return ["scalar", value.dtype.name, np.asarray(value).tobytes().hex()]
    for name, known in _TYPES.items():
        if value is known:
            return ["type", name]
    raise _not_plain(value)


def _not_plain(value: Any) -> UnsupportedError:
    return UnsupportedError(
        f"cannot save a Program that is specialized on {value!r}, which is not plain data"
    )


def decode_value(found: Any) -> Any:
    match found:
        case None | bool() | int() | str():
            return found
        case ["ellipsis"]:
            return Ellipsis
        case ["float", str(digits)] if len(bits := bytes.fromhex(digits)) == 8:
            return struct.unpack("<d", bits)[0]
        case ["bytes", str(digits)]:
            return bytes.fromhex(digits)
        case ["tuple", *items]:
            return tuple(map(decode_value, items))
        case ["slice", start, stop, step]:
            return slice(*map(decode_value, (start, stop, step)))
        case ["dtype", str(name)]:
            return DTYPES[name]
        case ["scalar", str(name), str(digits)]:
            return np.frombuffer(bytes.fromhex(digits), DTYPES[name])[0]
        case ["type", str(name)]:
            return _TYPES[name]
    raise ValueError("a pinned value has an unknown form")


def encode_structure(structure: Structure) -> Any:
    container: Any = structure.container
    if container is None:
        return None
    children = [encode_structure(child) for child in structure.children]
    if structure.itself is not None and container is not MethodType:
        raise _not_plain(structure.itself.value)
    if container in _CONTAINERS.values():
        return [container.__name__, children, [encode_value(key) for key in structure.plain_keys]]
    if not structure.is_object:
        return ["namedtuple", children, list(container._fields), container.__name__]
    kind = "dataclass" if dataclasses.is_dataclass(container) else "object"
    return [kind, children, list(structure.keys), container.__name__]


def decode_structure(found: Any, depth: int = 0) -> Structure:
    """A namedtuple or a dataclass comes back as a new class with the same name and fields."""
    if found is None:
        return LEAF
    if depth > MAX_NESTING:
        raise ValueError("a signature nests too deep")
    match found:
        case [str(kind), list(children), list(fields), str(name)] if len(fields) == len(children):
            container = _class_like(kind, name, fields)
            keys = () if kind == "namedtuple" else tuple(map(sys.intern, fields))
        case [str(name), list(children), list(spelled)]:
            container = _CONTAINERS[name]
            keys = tuple(as_key(decode_value(key)) for key in spelled)
            if container is Repeated:
                keys = tuple(spelled)
            if not _is_complete(container, len(children), keys):
                raise ValueError(f"a {name} in a signature has the wrong keys or children")
        case _:
            raise ValueError("a signature has an unknown form")
    return Structure(container, tuple([decode_structure(child, depth + 1) for child in children]), keys)


def _is_complete(container: type, children: int, keys: tuple[Any, ...]) -> bool:
    if container is Repeated:
        return not children and list(map(type, keys)) == [int, str]
    if container in (*SEQUENCES, Changes):
        return not keys and (children % 2 == 1 or container is not Changes)
    return len(keys) == len(set(keys)) == children


def _class_like(kind: str, name: str, fields: list[str]) -> type:
    if kind == "namedtuple":
        return collections.namedtuple(name, fields, rename=True)
    if kind not in ("dataclass", "object"):
        raise ValueError("a signature has an unknown form")
    if kind == "dataclass" and not any(str(field).startswith("__") for field in fields):
        return dataclasses.make_dataclass(name, fields, bases=(Unknown,))
    return type(name, (Unknown,), {})
