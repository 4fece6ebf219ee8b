"""Shorthand for writing programs in upstream's dialects, whose every operand needs its type spelled."""

import re

_DEFINITION = re.compile(r"(%\w+): ([\w<>?]+)")


def tensors(text):
    """`<?x4xf32>` stands for `tensor<?x4xf32>`."""
    return re.sub(r"(?<![\w>])<((?:[\d?]+x)*(?:[a-z]+\d+|index))>", r"tensor<\1>", text)


def _operands(declared):
    names, types = zip(*_DEFINITION.findall(declared))
    return ", ".join(names), ", ".join(types)


def function(arguments, body, results):
    """`results` is like `arguments`: "%y: <4xf32>, ...". The body may use the indices %c0 to %c3."""
    names, types = _operands(results)
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(4))
    return tensors(
        f"func.func @main({arguments}) -> ({types}) {{\n{constants}{body}\nreturn {names} : {types}\n}}"
    )


def generic(results, maps, inputs, outputs, body):
    """`maps` is like "i,j: i,j | j | i". The body has the operands' elements as %e0, %e1 and so on."""
    loops, _, indices = maps.partition(":")
    indices = [index.strip() for index in indices.split("|")]
    kinds = (f'"{"parallel" if loop in indices[-1] else "reduction"}"' for loop in loops.split(",") if loop)
    indexing = ", ".join(f"affine_map<({loops}) -> ({index})>" for index in indices)
    types = [declared for _, declared in _DEFINITION.findall(f"{inputs} {outputs}")]
    elements = (re.search(r"(index|b?[fi]\d+)>?$", declared)[1] for declared in types)
    arguments = ", ".join(f"%e{number}: {element}" for number, element in enumerate(elements))
    ins = "ins({} : {})".format(*_operands(inputs)) if inputs else ""
    names, output_types = _operands(outputs)
    return (
        f"{results} = linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{', '.join(kinds)}]}} "
        f"{ins} outs({names} : {output_types}) {{\n^bb0({arguments}):\n{body}\n}} -> ({output_types})\n"
    )
