"""Exact, fast Bayesian inference for rates, regressions, curves and images."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that a program pays
# for scikit-learn, Numba or polars only if it needs them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
