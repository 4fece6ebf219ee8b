"""Traces NumPy code: the function runs on stand-ins, which record what is done to them."""

# Importing these registers the NumPy functions that they implement.
from fuser.frontend.numpy import accumulations as accumulations
from fuser.frontend.numpy import arithmetic as arithmetic
from fuser.frontend.numpy import array_api as array_api
from fuser.frontend.numpy import averages as averages
from fuser.frontend.numpy import calculus as calculus
from fuser.frontend.numpy import choices as choices
from fuser.frontend.numpy import complex_functions as complex_functions
from fuser.frontend.numpy import convolutions as convolutions
from fuser.frontend.numpy import counting as counting
from fuser.frontend.numpy import creation as creation
from fuser.frontend.numpy import diagonals as diagonals
from fuser.frontend.numpy import einsum as einsum
from fuser.frontend.numpy import flat as flat
from fuser.frontend.numpy import fourier as fourier
from fuser.frontend.numpy import grids as grids
from fuser.frontend.numpy import indexing as indexing
from fuser.frontend.numpy import joining as joining
from fuser.frontend.numpy import linear_algebra as linear_algebra
from fuser.frontend.numpy import masks as masks
from fuser.frontend.numpy import nan_statistics as nan_statistics
from fuser.frontend.numpy import products as products
from fuser.frontend.numpy import putting as putting
from fuser.frontend.numpy import scipy_special as scipy_special
from fuser.frontend.numpy import searching as searching
from fuser.frontend.numpy import shapes as shapes
from fuser.frontend.numpy import sorting as sorting
from fuser.frontend.numpy import statistics as statistics
from fuser.frontend.numpy import ufuncs as ufuncs
from fuser.frontend.numpy import writing as writing
