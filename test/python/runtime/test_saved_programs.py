import collections
import copy
import dataclasses
import os
import random
from pathlib import Path

import handmade
import numpy as np
import pytest

from fuser.errors import FuserError, UnsupportedError
from fuser.program import Program, load
from fuser.runtime.dtypes import DTYPES
from fuser.signature import Passed, Pinned, Returned, flatten
from fuser.storage import container

X = np.arange(200, dtype=np.float32)
Pair = collections.namedtuple("Pair", "left right")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scale é.fuser"


def pinning(*values):
    signature = dataclasses.replace(
        handmade.SIGNATURE,
        arguments=flatten(((Pair(0, {"f": 0}), [0] * len(values)), {}))[1],
        argument_leaves=(Passed("array"), Passed("float"), *map(Pinned, values)),
        results=flatten(Pair(0, {(1, "a"): 0}))[1],
        result_leaves=(Returned(), Pinned(None)),
    )
    return Program(handmade.artifact(), signature, "cpu")


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_round_trip(target, path):
    program = handmade.program(target)
    program.save(path)
    loaded = load(str(path))
    assert (loaded._artifact, loaded._signature, loaded.target) == (
        program._artifact,
        program._signature,
        target,
    )
    np.testing.assert_array_equal(loaded(X[::-2], factor=3.0), X[::-2] * 3 + 1)


def test_pinned_values_and_nesting_survive(path):
    values = [None, True, 2**80, -0.0, float("nan"), "é", b"\0", ..., slice(1, None, -2), float, np.float16]
    values += [DTYPES["bfloat16"], np.uint8(3), DTYPES["bfloat16"].type(1.5)]
    pinning(*values).save(path)
    result = load(path)(Pair(X, {"f": 2.0}), values)
    np.testing.assert_array_equal(result.left, X * 2 + 1)
    assert result.right == {(1, "a"): None}


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    handmade.program().save(path)
    old = path.read_bytes()
    with pytest.raises(UnsupportedError, match="not plain data"):
        pinning(print).save(path)

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        handmade.program("sim").save(path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: b"", "not a file that fuser saved"),
        (lambda data: data[:20], "ends within its header"),
        (lambda data: data[:-1], "checksum"),
        (lambda data: data + b"\0", "checksum"),
        (lambda data: data[:8] + b"\x7f" + data[9:], "format version 127, from a newer fuser"),
    ],
)
def test_refusals_give_the_reason(path, damage, reason):
    handmade.program().save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"cannot load .*scale é.fuser: .*{reason}"):
        load(path)


def test_any_flipped_bit_is_noticed(path):
    handmade.program().save(path)
    data = path.read_bytes()
    for position in [*range(60), *range(60, len(data), 31)]:
        path.write_bytes(data[:position] + bytes([data[position] ^ 1 << position % 8]) + data[position + 1 :])
        with pytest.raises(FuserError):
            load(path)


def test_missing_cpu_features(path):
    artifact = dataclasses.replace(handmade.artifact(), cpu_features=("avx4096", "quantum"))
    Program(artifact, handmade.SIGNATURE, "cpu").save(path)
    with pytest.raises(UnsupportedError, match="this host lacks: avx4096, quantum"):
        load(path)


def test_code_that_is_not_an_object_file():
    artifact = dataclasses.replace(handmade.artifact(), object_code=b"not an object")
    with pytest.raises(ValueError, match="cannot load the CPU code"):
        Program(artifact, handmade.SIGNATURE, "cpu")(X, 1.0)


def lists_in(document):
    if isinstance(document, list) and document:
        yield document
        for item in document:
            yield from lists_in(item)


def test_mutants_with_a_right_checksum_work_or_are_refused(path):
    handmade.program("sim").save(path)
    original, data = container.read(path)
    words = [item for node in lists_in(original) for item in node]
    words += [-1, 1 << 70, 1.5, None, True, {}, [], "", "print(1)"] * 10
    outcomes = collections.Counter()
    for seed in range(int(os.environ.get("FUSER_TEST_MUTANTS", 600))):
        rng, document = random.Random(seed), copy.deepcopy(original)
        node = rng.choice(list(lists_in(document)))
        start = rng.randrange(len(node))
        node[start : start + rng.choice([0, 1, 1, 1])] = rng.sample(words, rng.choice([0, 1, 1, 1]))
        container.write(path, document, data, durable=False)
        try:
            program = load(path)
            repr(program)
            program(X, 2.0)
            outcomes["ran"] += 1
        except FuserError:
            outcomes["refused"] += 1
    assert outcomes["ran"] > 20 and outcomes["refused"] > 300


@pytest.mark.parametrize("version", range(1, container.VERSION + 1))
def test_every_format_version_still_runs(version):
    program = load(Path(__file__).with_name("saved") / f"version{version}.fuser")
    x, ids = np.arange(21, dtype=np.float32).reshape(3, 7), np.array([2, -3, 1])
    results = program(x, ids, gain=0.5)
    np.testing.assert_array_equal(results["rows"], np.pad(x, ((0, 0), (1, 0)))[ids, :-1] * 0.5)
    np.testing.assert_array_equal(results["total"], [210, 211, 212])
    assert "iterdomain.gather" in program.ir(after="schedule")


def test_format_2_keeps_loops_and_writes():
    program = load(Path(__file__).with_name("saved") / "version2_steps.fuser")
    u = np.array([8.0, 0, 0, 0, 0])
    assert program(u, u, 3).tolist() == [8, 1, 1, 1, 0]
    assert u.tolist() == [8, 8, 8, 8, 0]
