"""Damages textual IR. Most changes keep it well formed, so as to get past the parser to our own checks."""

import re

NUMBERS = [0, 1, -1, 2, -2, 3, 4, 7, 32, 33, 64, 1000, 1 << 20, 1 << 31, 1 << 40, (1 << 63) - 1, -(1 << 63)]
WORDS = [
    ["block", "thread", "thread_y", "vector", "serial", "unroll"],
    ["iteration", "broadcast", "symbolic"],
    ["sum", "prod", "max", "min", "argmax"],
    ["shared", "global"],
    ["pointwise", "resize", "transpose", "reduction", "normalization", "horizontal"],
    ["eq", "ne", "lt", "ge"],
    ["iterdomain.slice", "iterdomain.reshape", "iterdomain.broadcast"],
    ["sm_80", "sm_90", "cpu", "x86-64-v3"],
]
ELEMENTS = ["i1", "i8", "i32", "i64", "f16", "bf16", "f32", "f64", "index", "f8E5M2", "i7"]
NUMBER = r"(?<![\w%#.!@\\-])-?\d+(?![\w.])"


def _replace(random, text, pattern, new):
    """Replaces one match of the pattern."""
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = random.choice(matches)
    return text[: match.start()] + new(match) + text[match.end() :]


def change_number(random, text):
    return _replace(
        random, text, NUMBER, lambda m: str(random.choice([*NUMBERS, int(m[0]) + 1, int(m[0]) - 1]))
    )


def change_word(random, text):
    words = random.choice([words for words in WORDS if any(f'"{word}"' in text for word in words)] or WORDS)
    return _replace(random, text, f'"({"|".join(words)})"', lambda _: f'"{random.choice(words)}"')


def change_operand(random, text):
    """To a value that was named shortly before, and so probably has a fitting type."""

    def neighbour(match):
        kind = (
            r"%c-?\d+\b"
            if match[0].startswith("%c")
            else r"%\w+#\d+"
            if "#" in match[0]
            else r"%(?:arg)?\d+\b"
        )
        return random.choice(re.findall(kind, text[: match.start()])[-8:] or ["%arg0"])

    return _replace(random, text, r"(?<=[( ])%[\w#-]+(?=[,)]| :)", neighbour)


def change_extent_everywhere(random, text):
    old = random.choice(re.findall(r"(?<=[<x])[\d?]+(?=x)", text) or ["?"])
    new = random.choice([*(str(n) for n in NUMBERS if n >= 0), "?"])
    text = re.sub(rf"(?<=[<x]){re.escape(old)}(?=x)", new, text)
    return text if "?" in (old, new) else text.replace(f"constant {old} :", f"constant {new} :")


def change_element_everywhere(random, text):
    old = random.choice([name for name in ELEMENTS if re.search(rf"[ x<]{name}\b", text)] or ELEMENTS)
    return re.sub(rf"(?<=[ x<(]){old}\b", random.choice(ELEMENTS), text)


def drop_attribute(random, text):
    return _replace(
        random, text, r'(?<=[{ ])[a-z_.]+(?: = (?:\[[^\]]*\]|"[^"]*"|\w+ : i64))?, ', lambda _: ""
    )


def resize_list(random, text):
    def resized(match):
        items = match[1].split(", ")
        return f"[{', '.join(random.choices(items, k=len(items) + random.choice([-1, 0, 1])))}]"

    return _replace(random, text, r"(?<== )\[([\w\", -]+)\]", resized)


def move_line(random, text):
    """Deletes, repeats or moves a line, preferring those that define nothing and so cannot break SSA."""
    lines = text.split("\n")
    statements = [n for n, line in enumerate(lines) if re.match(r' +("|llvm.store|gpu.barrier)', line)]
    number = random.choice(statements if statements and random.random() < 0.7 else range(len(lines)))
    line = lines.pop(number)
    for _ in range(random.randrange(3)):
        lines.insert(max(0, number + random.randrange(-3, 4)), line)
    return "\n".join(lines)


def corrupt(random, text):
    at = random.randrange(len(text) + 1)
    junk = random.choice(["", *'(){}<>[]"%#!\\\0\né', "//", "9" * 30])
    return text[:at] + junk + text[at + random.choice([0, 1, 10, len(text)]) :]


MUTATIONS = [
    *[change_number, change_operand] * 3,
    change_word,
    change_extent_everywhere,
    change_element_everywhere,
    drop_attribute,
    resize_list,
    move_line,
    corrupt,
]


def mutate(random, text):
    mutant = text
    while mutant == text or random.random() < 0.2:
        mutant = random.choice(MUTATIONS)(random, mutant)
    return mutant
