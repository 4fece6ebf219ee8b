"""What a library that is written to the array API standard asks of an array before it computes.

Such code takes a path without branches on the data if it is told that an array is lazy. It asks through
`array_api_compat`, which would take a stand-in for the NumPy array that it claims to be.
"""

from typing import Any

from fuser.frontend.numpy.operands import has_traced
from fuser.frontend.numpy.registry import Undispatched, implements

# SciPy and scikit-learn each have a copy of the package inside their own.
for _package in ("array_api_compat", "scipy", "sklearn"):
    implements(Undispatched(_package, "is_lazy_array"))(lambda x: True)
    implements(Undispatched(_package, "is_writeable_array"))(lambda x: True)


def globals_while_tracing(names: dict[str, Any]) -> dict[str, Any]:
    """Since 1.18 the decorator of `scipy.stats` takes that path only for JAX and Dask.

    For any other array it branches on whether there is a NaN, even if one is only to propagate.
    """
    if names.get("__name__") != "scipy.stats._axis_nan_policy":
        return names

    def contains_nan(sample: Any, nan_policy: str) -> Any:
        propagates_by_itself = nan_policy == "propagate" and has_traced(sample)
        return False if propagates_by_itself else names["_contains_nan"](sample, nan_policy)

    return names | {"_contains_nan": contains_nan}
