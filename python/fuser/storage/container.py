"""The file that holds a saved Program or a cache entry.

| bytes | holds |
|---|---|
| 8 | `MAGIC` |
| 4 | the format version |
| 32 | the SHA-256 of all that follows |
| 8 | the length of the document |
| | the document, in JSON |
| | binary data, which the document refers to by offset and length |

Integers are little-endian.
"""

import contextlib
import hashlib
import json
import os
import secrets
import struct
from pathlib import Path
from typing import Any

from fuser.errors import FuserValueError

MAGIC = b"\x89fuser\r\n"
VERSION = 2
"""Version 2 added fields at the ends of records: writes, loops and library steps. Their defaults give 1."""
TEMPORARY_SUFFIX = ".partial"

_HEADER = struct.Struct("<8sI32s")


def write(path: Path, document: Any, data: bytes, *, mode: int = 0o666, durable: bool = True) -> None:
    """Replaces the file in one step, so that a reader finds the old one or the new one, whole."""
    text = json.dumps(document, separators=(",", ":")).encode()
    body = b"".join((len(text).to_bytes(8, "little"), text, data))
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(_HEADER.pack(MAGIC, VERSION, hashlib.sha256(body).digest()))
            file.write(body)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.filename is not None:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def read(path: Path) -> tuple[Any, bytes]:
    """The document and the binary data. A FuserValueError says why a file is refused."""
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if not header.startswith(MAGIC):
            raise FuserValueError("it is not a file that fuser saved")
        if len(header) < _HEADER.size:
            raise FuserValueError("it is damaged: it ends within its header")
        _, version, checksum = _HEADER.unpack(header)
        if not 1 <= version <= VERSION:
            age = "a newer" if version > VERSION else "an older"
            raise FuserValueError(
                f"it has format version {version}, from {age} fuser; this one reads 1 to {VERSION}"
            )
        body = file.read()
    if hashlib.sha256(body).digest() != checksum:
        raise FuserValueError("it is damaged: its checksum does not match")
    end = 8 + int.from_bytes(body[:8], "little")
    try:
        return json.loads(body[8:end]), body[end:]
    except (ValueError, RecursionError) as error:
        raise FuserValueError(f"it is damaged: its document is not JSON ({error})") from None
