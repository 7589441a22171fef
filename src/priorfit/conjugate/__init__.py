"""Conjugate families, Bayes' rule by quadrature, comparisons of arms and empirical Bayes."""

import lazy_loader

# The names are listed in __init__.pyi, so that a regression loads only the families it returns.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
