"""Converts the Python values in a signature to JSON and back. Only plain data passes, so nothing is run."""

import collections
import struct
from typing import Any

import numpy as np

from fuser.errors import UnsupportedError
from fuser.runtime.dtypes import DTYPES
from fuser.signature import LEAF, MAX_NESTING, Structure

_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float} | {
    f"numpy.{name}": dtype.type for name, dtype in DTYPES.items()
}
_CONTAINERS: dict[str, type] = {"tuple": tuple, "list": list, "dict": dict}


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
    raise UnsupportedError(f"cannot save a Program that is specialized on {value!r}, which is not plain data")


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
    if container in _CONTAINERS.values():
        return [container.__name__, children, [encode_value(key) for key in structure.keys]]
    return ["namedtuple", children, list(container._fields), container.__name__]


def decode_structure(found: Any, depth: int = 0) -> Structure:
    """A namedtuple comes back as a new class with the same name and fields."""
    if found is None:
        return LEAF
    if depth > MAX_NESTING:
        raise ValueError("a signature nests too deep")
    match found:
        case ["namedtuple", list(children), list(fields), str(name)] if len(fields) == len(children):
            children = [decode_structure(child, depth + 1) for child in children]
            return Structure(collections.namedtuple(name, fields, rename=True), tuple(children))
        case [str(name), list(children), list(keys)] if len(keys) == (len(children) if name == "dict" else 0):
            keys = list(dict.fromkeys(map(decode_value, keys)))
            if name == "dict" and len(keys) != len(children):
                raise ValueError("a dict in a signature repeats a key")
            children = [decode_structure(child, depth + 1) for child in children]
            return Structure(_CONTAINERS[name], tuple(children), tuple(keys))
    raise ValueError("a signature has an unknown form")
