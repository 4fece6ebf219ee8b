"""Runs a fused stencil over a Dask array, on a local cluster of processes.

    python examples/dask_stencil.py

A jitted function pickles, so it goes to `map_overlap` like any other. Each worker compiles it on first use.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import fuser

STEPS = 2


def diffuse(heat):
    """Steps of the heat equation, with the edges held at zero. Each step reaches one cell further."""
    for _ in range(STEPS):
        around = np.pad(heat, 1)
        neighbours = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:]
        heat = heat + 0.2 * (neighbours - 4 * heat)
    return heat


def main():
    heat = np.random.default_rng(0).random((1024, 1024), np.float32)
    chunks = da.from_array(heat, chunks=256)
    # Chunks at the edges have less overlap, and `dynamic=True` lets one Program serve every size.
    stencil = fuser.jit(diffuse, dynamic=True)
    diffused = chunks.map_overlap(stencil, depth=STEPS, boundary="none", meta=np.empty((0, 0), heat.dtype))

    # Dask's workers already fill the cores, so each kernel should keep to one thread.
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        env={"FUSER_NUM_THREADS": "1"},
    )
    with cluster, Client(cluster):
        result = diffused.compute()

    print(f"{diffused.npartitions} chunks on 2 worker processes")
    print(f"same as NumPy on the whole array: {np.array_equal(result, diffuse(heat))}")


if __name__ == "__main__":
    main()
