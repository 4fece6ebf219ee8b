"""What a library that is written to the array API standard asks of an array before it computes.

Such code takes a path without branches on the data if it is told that an array is lazy. It asks through
`array_api_compat`, which would take a stand-in for the NumPy array that it claims to be.
"""

from fuser.frontend.numpy.registry import Undispatched, implements

# SciPy and scikit-learn each have a copy of the package inside their own.
for _package in ("array_api_compat", "scipy", "sklearn"):
    implements(Undispatched(_package, "is_lazy_array"))(lambda x: True)
    implements(Undispatched(_package, "is_writeable_array"))(lambda x: True)
