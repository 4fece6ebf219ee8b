"""Rotary position embeddings: two slices, a concatenation and four elementwise ops, as one kernel.

    python examples/rope.py

Runs on the CPU beside NumPy, then compiles the same function for a GPU, and runs it if there is one.
"""

import statistics
import time
from pathlib import Path

import numpy as np

import fuser


def rope(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + np.concatenate([-x[..., half:], x[..., :half]], axis=-1) * sin


def median_milliseconds(function, *arguments):
    seconds = []
    for _ in range(9):
        started = time.perf_counter()
        function(*arguments)
        seconds.append(time.perf_counter() - started)
    return 1e3 * statistics.median(seconds)


def main():
    random = np.random.default_rng(0)
    x = random.standard_normal((2, 32, 2048, 128), np.float32)
    cos, sin = random.standard_normal((2, 2048, 128), np.float32)

    fused = fuser.jit(rope)
    np.testing.assert_array_equal(fused(x, cos, sin), rope(x, cos, sin))
    print(f"rope of {x.dtype}{list(x.shape)}: the same values as NumPy\n")

    eager_time, fused_time = median_milliseconds(rope, x, cos, sin), median_milliseconds(fused, x, cos, sin)
    print(f"NumPy {eager_time:7.2f} ms")
    print(f"fuser {fused_time:7.2f} ms, {eager_time / fused_time:.1f} times as fast\n")
    print(fused.compile(x, cos, sin).explain())

    (kernel,) = fuser.jit(rope, target="cuda", arch="sm_90").compile(x, cos, sin).kernels
    path = Path("build", "rope.ptx").absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(kernel.ptx)
    print(f"\nwrote the PTX for sm_90 to {path}")

    try:
        on_gpu = fuser.jit(rope, target="cuda")(x, cos, sin)
    except fuser.FuserError as error:
        print(f"not run on a GPU: {error}")
    else:
        np.testing.assert_array_equal(on_gpu, rope(x, cos, sin))
        print("on the GPU: the same values as NumPy")


if __name__ == "__main__":
    main()
