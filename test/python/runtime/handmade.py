"""Programs whose plans and kernels are written out in the tests, to try the runtime without the compiler."""

import functools
import subprocess
import tempfile
from pathlib import Path

from fuser.program import Program
from fuser.runtime.artifact import Artifact, Kernel
from fuser.runtime.plan import Argument, Buffer, Compute, Launch, Parameter, Plan, Require
from fuser.signature import LEAF, Parameters, Passed, Returned, Signature, flatten

# Every kernel takes (out, x, x's stride in bytes, n, factor, a constant, status). A block is 128 elements.
C_KERNELS = """
#include <math.h>
#include <stdint.h>
#include <string.h>

#define KERNEL(name, body) \\
  void name(const int64_t *p, int64_t begin, int64_t end, void *scratch) { \\
    float *out = (float *)p[0], factor, x; \\
    memcpy(&factor, &p[4], 4); \\
    for (int64_t i = begin * 128; i < end * 128 && i < p[3]; i++) { \\
      memcpy(&x, (char *)p[1] + i * p[2], 4); \\
      body; \\
    } \\
  }

KERNEL(scale, out[i] = x * factor + *(float *)p[5])
KERNEL(remainder_of, out[i] = fmodf(x, factor))
KERNEL(via_scratch, volatile float *own = scratch; *own = x; out[i] = *own + (uintptr_t)own % 64)
KERNEL(write_past_end, out[i + (int)factor] = x)
KERNEL(overrun_scratch, ((float *)scratch)[1] = out[i] = x)
KERNEL(check, out[i] = x; if (x < 0) { int64_t *s = (int64_t *)p[6]; s[0] = 1; s[1] = x; s[2] = p[3]; })
"""

PTX_SCALE = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry scale(.param .u64 out, .param .u64 x, .param .u64 stride, .param .u64 n,
                      .param .u64 factor, .param .u64 offset, .param .u64 status)
{
  .reg .pred %p;
  .reg .b32 %r<6>;
  .reg .b64 %d<8>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %tid.x;
  mad.lo.s32 %r2, %r0, 128, %r1;
  cvt.u64.u32 %d0, %r2;
  ld.param.u64 %d1, [n];
  setp.ge.s64 %p, %d0, %d1;
  @%p bra DONE;
  ld.param.u64 %d2, [x];
  ld.param.u64 %d3, [stride];
  mad.lo.s64 %d2, %d0, %d3, %d2;
  ld.global.b32 %r3, [%d2];
  ld.param.u64 %d4, [factor];
  cvt.u32.u64 %r4, %d4;
  ld.param.u64 %d5, [offset];
  ld.global.b32 %r5, [%d5];
  mul.rn.f32 %r3, %r3, %r4;
  add.rn.f32 %r3, %r3, %r5;
  ld.param.u64 %d6, [out];
  mad.lo.s64 %d6, %d0, 4, %d6;
  st.global.b32 [%d6], %r3;
DONE:
  ret;
}
"""

ONE = b"\x00\x00\x80\x3f"
N, STRIDE, UNIT, FOUR, BLOCK, _, _, BLOCKS, WORK, LIMIT = range(10)
STEPS = (
    Compute("extent", (0, 0)),
    Compute("stride", (0, 0)),
    Compute("constant", (1,)),
    Compute("constant", (4,)),
    Compute("constant", (128,)),
    Compute("add", (N, BLOCK)),
    Compute("sub", (5, UNIT)),
    Compute("floordiv", (6, BLOCK)),
    Compute("mul", (N, BLOCK)),
    Compute("constant", (13,)),
    Require(N, "ne", LIMIT, "scale: the extent {lhs} must not be {rhs}"),
)


@functools.cache
def object_code():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.o")
        command = ["cc", "-O1", "-fPIC", "-ffp-contract=off", "-c", "-x", "c", "-", "-o", output]
        subprocess.run(command, input=C_KERNELS, text=True, check=True)
        return output.read_bytes()


def artifact(target="cpu", kernels=("scale",), results=None):
    """The kernels in a chain over a float32 vector, each reading what the last wrote."""
    launches = []
    for position, name in enumerate(kernels):
        source = (Parameter("buffer", position - 1), FOUR) if position else (Parameter("argument", 0), STRIDE)
        parameters = (
            Parameter("buffer", position),
            source[0],
            Parameter("register", source[1]),
            Parameter("register", N),
            Parameter("argument", 1),
            Parameter("constant", 0),
            Parameter("status"),
        )
        launches.append(Launch(name, (BLOCKS, UNIT, UNIT), (128, 1, 1), FOUR, WORK, parameters))
    plan = Plan(
        arguments=(Argument("float32", 1), Argument("float32", None)),
        steps=STEPS,
        constants=(ONE,),
        buffers=(Buffer("float32", (N,)),) * len(kernels),
        launches=tuple(launches),
        results=results or (len(kernels) - 1,),
        index_checks=("check: index {index} is out of bounds for size {extent}",),
    )
    on_cpu = target == "cpu"
    return Artifact(
        plan,
        tuple(Kernel(name, "pointwise", None if on_cpu else PTX_SCALE) for name in kernels),
        arch=None if on_cpu else "sm_80",
        object_code=object_code() if on_cpu else None,
        cpu_features=(),
        traced_ir="module {}",
        pipeline=("--fuse",),
        explanation="one kernel",
    )


SIGNATURE = Signature(
    "scale",
    Parameters(("x", "factor")),
    flatten(((0, 0), {}))[1],
    (Passed("array"), Passed("float")),
    LEAF,
    (Returned(),),
)


def program(target="cpu", kernels=("scale",)):
    """With the default kernel, `program(x, factor)` is `x * factor + 1`."""
    return Program(artifact(target, kernels), SIGNATURE, target)
