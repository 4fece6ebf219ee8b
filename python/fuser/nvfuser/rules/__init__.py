"""The ops. Importing these adds them to `fd.ops`."""

from fuser.nvfuser.rules import attention as attention
from fuser.nvfuser.rules import creation as creation
from fuser.nvfuser.rules import indexing as indexing
from fuser.nvfuser.rules import movement as movement
from fuser.nvfuser.rules import pointwise as pointwise
from fuser.nvfuser.rules import products as products
from fuser.nvfuser.rules import reductions as reductions
