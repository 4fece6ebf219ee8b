"""Library steps in PyTorch, which spells some of NumPy's functions and options in its own way."""

from operator import attrgetter
from typing import Any

_RENAMED = {"axis": "dim", "axes": "dim", "method": "interpolation", "rcond": "rtol"}


def call(torch: Any, name: str, operands: list[Any], options: dict[str, Any], out: Any) -> Any:
    """It gives `out` if the function could write there."""
    options = {_RENAMED.get(option, option): value for option, value in options.items()}
    first = operands[0]
    with torch.autocast(first.device.type, enabled=False):
        if name == "matmul":
            return torch.matmul(*operands, out=out)
        if name.endswith(("sort", "partition")):  # A whole sort is one way to partition.
            values, positions = torch.sort(first, dim=options["dim"], stable=True)
            return positions if name.startswith("arg") else values
        if name.endswith(("median", "percentile", "quantile")):
            return _quantile(torch, name, first.to(torch.promote_types(out.dtype, torch.float32)), options)
        if name == "linalg.svd" and not options.pop("compute_uv"):
            return torch.linalg.svdvals(first)
        results = attrgetter(name)(torch)(*operands, **options)
        return results.R if options.get("mode") == "r" else results


def _quantile(torch: Any, name: str, x: Any, options: dict[str, Any]) -> Any:
    """PyTorch's own median is the lower of the two in the middle."""
    q = torch.tensor(options.pop("q", 0.5), dtype=x.dtype, device=x.device)
    function = torch.nanquantile if name.startswith("nan") else torch.quantile
    return function(x, q / 100 if name.endswith("percentile") else q, **options)
