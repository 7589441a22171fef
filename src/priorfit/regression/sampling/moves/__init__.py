"""The compiled Markov chain. Each move leaves the posterior unchanged, and ``step`` mixes them.

Both priors are one model: ``y = X w + noise``, with ``w[j] ~ N(0, noise² variances[j])`` and
``variances[j] = (scale · local[j])²``. Under the horseshoe ``local`` is half-Cauchy; under the
Laplace prior its square is exponential with mean 2, and ``scale`` is 1 / rate.
"""
