"""The `iterdomain` dialect and its index algebra."""
