"""Traces NumPy code: the function runs on stand-ins, which record what is done to them."""

# Importing these registers the NumPy functions that they implement.
from fuser.frontend.numpy import arithmetic as arithmetic
from fuser.frontend.numpy import convolutions as convolutions
from fuser.frontend.numpy import creation as creation
from fuser.frontend.numpy import diagonals as diagonals
from fuser.frontend.numpy import einsum as einsum
from fuser.frontend.numpy import indexing as indexing
from fuser.frontend.numpy import joining as joining
from fuser.frontend.numpy import products as products
from fuser.frontend.numpy import shapes as shapes
from fuser.frontend.numpy import statistics as statistics
from fuser.frontend.numpy import ufuncs as ufuncs
