"""The `iterdomain` dialect and its index algebra."""

# The two halves of the algebra refer to each other; this fixes the order in which they load.
from fuser.dialects import algebra as algebra
