"""What the tests of `fuser.nvfuser` share."""

import torch

from fuser.nvfuser import DataType, FusionDefinition


def defined(script, inputs=None):
    """`script` takes the definition and a value for each of the `inputs`, and returns the outputs."""
    with FusionDefinition() as fd:
        values = [
            fd.from_pytorch(given) if torch.is_tensor(given) else fd.define_scalar(_DTYPES[type(given)])
            for given in inputs or ()
        ]
        for output in script(fd, *values) or ():
            fd.add_output(output)
    return fd


_DTYPES = {bool: DataType.Bool, int: DataType.Int, float: DataType.Double, complex: DataType.ComplexDouble}


def rebuilt(fd):
    """The definition that the `repr` of one gives."""
    names = {"FusionDefinition": FusionDefinition, "DataType": DataType}
    exec(repr(fd), names)
    return defined(names["nvfuser_fusion"])


def agree(cases, inputs, target="cpu", **tolerances):
    """`cases` gives (our value, PyTorch's) pairs. They run as one fusion, rebuilt from its `repr`.

    It also runs `validate`, so the inferred references are held to the same answers.
    """
    expected = []

    def script(fd, *values):
        for ours, theirs in cases(fd.ops, *values):
            expected.append(theirs)
            yield ours

    fd = rebuilt(defined(script, inputs))
    outputs = fd.validate(inputs, target=target)
    assert len(outputs) == len(expected)
    for number, (ours, theirs) in enumerate(zip(outputs, expected)):
        name = f"output {number}: {{}}".format
        torch.testing.assert_close(ours, theirs, equal_nan=True, msg=name, **tolerances)
    return fd
