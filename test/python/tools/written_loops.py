"""Puts a schedule on a traced NumPy function, as if it were written by hand in the IR."""

import re
from dataclasses import replace

from mlir import ir

import fuser
from fuser.dialects.axis_ops import Merge, axes_of, split
from fuser.dialects.context import new_context, print_module
from fuser.dialects.schedule_ops import Loops, Stage
from fuser.dialects.writer import write_module
from fuser.transforms.driver.compiler import read_text


def traced(function, *arguments, staged=()):
    return with_stages(read_text(fuser.jit(function).compile(*arguments).ir()), staged)


def with_stages(function, names):
    """With a stage of `any` memory after each op of these names."""
    return function.mapped(lambda _, tensor: Stage(tensor, "any") if tensor.name in names else tensor)


def op_named(function, name):
    return next(tensor for tensor in reversed(function.tensors()) if tensor.name == name)


def loops_on(tensor, schedule, compute_at=None):
    """The axes are i, j and k. In `schedule`, `j/4=a,b` is a split, `i*j=m` a merge and `a:block` a loop."""
    axes, bound = dict(zip("ijk", axes_of(tensor.looped_over))), []
    for step in schedule.split():
        first, second, *made = re.split("[/*=,:]", step)
        if ":" in step:
            bound.append((axes[first], second))
        else:
            new = split(axes[first], int(second)) if "/" in step else [Merge(axes[first], axes[second])]
            axes.update(zip(made, new))
    return Loops.of(tensor, bound, compute_at)


def text_of(function, *schedule):
    with new_context(), ir.Location.unknown():
        module = ir.Module.create()
        write_module(module.operation, [replace(function, loops={own.tensor: own for own in schedule})])
        return print_module(module.operation)
