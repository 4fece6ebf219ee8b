"""What the stand-in's tests share. `scale(x, k)` is `x * k + 1`, applied once for each of its kernels."""

import dataclasses
import gc

import numpy as np
from runtime import handmade
from standin_arrays import BareArray, from_dlpack

from fuser.program import Program
from fuser.runtime import holding
from fuser.runtime.plan import Compute, Parameter

X = np.arange(300, dtype=np.float32)
TABLE = np.arange(40, dtype=np.float32).reshape(10, 4)


def look_up(table, ids):
    return np.take(table, ids, axis=0)


def make_scale(kernels=1, ptx=handmade.PTX_SCALE, shared_bytes=0):
    artifact = handmade.artifact("cuda", ("scale",) * kernels)
    plan = artifact.plan
    launches = tuple(
        dataclasses.replace(
            each, scratch_bytes=len(plan.steps), parameters=(*each.parameters[:-1], Parameter("register", 0))
        )
        for each in plan.launches
    )
    steps = (*plan.steps, Compute("constant", (shared_bytes,)))
    plan = dataclasses.replace(plan, steps=steps, launches=launches, index_checks=())
    code = tuple(dataclasses.replace(kernel, ptx=ptx) for kernel in artifact.kernels)
    return Program(dataclasses.replace(artifact, plan=plan, kernels=code), handmade.SIGNATURE, "cuda")


def download(result):
    if hasattr(result, "cpu"):
        return result.cpu().numpy()
    return (result if isinstance(result, BareArray) else from_dlpack(result)).download()


def launches(driver):
    return [(call.gpu, call.stream) for call in driver.calls if call.name == "cuLaunchKernel"]


def live_memory(driver):
    """What is still allocated once all work is done. Freeing one thing can release another."""
    gc.collect(1)
    for _ in range(2):
        driver.finish()
        holding.release_finished()
    driver.finish()
    return set(driver.owners)
