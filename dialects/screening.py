"""Finds what would crash or stall MLIR's parser, before it sees the text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fuser.dialects.tensor import MAX_RANK

MAX_TEXT_BYTES = 1 << 31
MAX_NESTING = 200
"""MLIR's parser and printer recurse, and overflow the stack some thousands deep."""
MAX_ALIAS_USES = 10_000
"""Within one alias, once expanded. `#b = [#a, #a]` doubles them on every line."""

STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOKENS = re.compile(
    rf"""(?:@|sym_name\ ?=\ ?)(?P<symbol>{STRING}) | {STRING}(?P<file>(?=\s*:\s*\d))? | //[^\n]* | -> | [<>]=
    | (?P<rank><(?:[\d?]++x){{{MAX_RANK + 1}}}) | (?P<signs>(?:-\s*+){{{MAX_NESTING}}})
    | (?P<open>[(\[{{<]) | (?P<close>[)\]}}>]) | (?P<alias>[#!][A-Za-z_][\w$]*+)(?P<defined>\s*=\s*)? | \n""",
    re.VERBOSE,
)


@dataclass
class _Alias:
    depth: int = 0
    uses: int = 1


def hazards(text: str) -> Iterator[tuple[int, str]]:
    """Each reason not to parse the text, with its position."""
    if len(text) > MAX_TEXT_BYTES:
        yield 0, f"the text is over the limit of {MAX_TEXT_BYTES} bytes"
    if "\0" in text:
        yield text.index("\0"), "a NUL byte: this is not textual IR"
    aliases: dict[str, _Alias] = {}
    defining: _Alias | None = None
    depth = 0
    for token in _TOKENS.finditer(text):
        kind, reach = token.lastgroup, 0
        if kind == "open":
            reach = depth = depth + 1
        elif kind == "close":
            depth = max(0, depth - 1)
        elif kind == "defined" and depth == 0:
            defining = aliases[token["alias"]] = _Alias()
        elif kind == "alias" and (used := aliases.get(token[0])):
            reach = depth + used.depth
            if defining:
                defining.uses += used.uses
        elif kind == "rank":
            yield token.start(), f"the rank is over the limit of {MAX_RANK}"
        elif kind in ("symbol", "file") and not _is_utf8(token[0]):
            yield token.start(), f"a {kind}'s name must be UTF-8"
        elif depth == 0 and token[0] == "\n":
            defining = None
        if reach > MAX_NESTING or kind == "signs":
            yield token.start(), f"brackets, aliases or signs nest more than {MAX_NESTING} deep"
        if defining:
            defining.depth = max(defining.depth, reach)
            if defining.uses > MAX_ALIAS_USES:
                yield token.start(), f"an alias expands to more than {MAX_ALIAS_USES} others"


def _is_utf8(string: str) -> bool:
    """MLIR writes a byte as `\\C3`, and takes any. Its bindings abort on a name that they cannot decode."""
    escape = rb"\\(?:([0-9a-fA-F]{2})|.)"
    data = re.sub(escape, lambda m: bytes([int(m[1] or b"0", 16)]), string.encode(errors="replace"))
    return data.decode(errors="ignore").encode() == data
