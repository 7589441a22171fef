"""How the lasso's loops are compiled.

They allocate nothing, so they go without reference counts, which would double the time of a small
problem. Their hot loops run over unsigned indices, which cannot wrap around and so vectorise.
"""

from functools import partial

from priorfit._base.kernels import kernel

# Sums may be reordered, but NaN and infinity keep their meaning: they reveal bad input.
_bare = partial(kernel, fastmath={"contract", "reassoc", "nsz"}, _nrt=False, no_cfunc_wrapper=True)

entry = _bare()
in_order = _bare(fastmath=False)
# Leaving out the wrapper that Python would call shortens compiling.
inner = _bare(no_cpython_wrapper=True)
# Each level of calls optimises its callees again, so pasting some in compiles sooner.
pasted = _bare(inline="always")
