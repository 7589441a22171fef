"""The lasso's alpha and the scale of its Laplace prior, each from the other."""

from priorfit._base.checks import check_number


def lasso_alpha(*, noise_sd: float, prior_scale: float, n_rows: float) -> float:
    """The alpha at which the lasso is the mode under the prior ``exp(-|w| / prior_scale)``.

    It is ``noise_sd² / (prior_scale n_rows)``, as the lasso divides its squared error by the number
    of rows (the sum of the weights). Unless ``standardize=False``, ``w`` is the coefficient of a
    column scaled to unit standard deviation.

    >>> lasso_alpha(noise_sd=2.0, prior_scale=0.5, n_rows=100)
    0.08
    """
    return _noise_over(check_number(prior_scale, "prior_scale"), noise_sd, n_rows)


def lasso_prior_scale(*, noise_sd: float, alpha: float, n_rows: float) -> float:
    """The scale of the Laplace prior whose mode is the lasso at ``alpha``; see ``lasso_alpha``.

    >>> lasso_prior_scale(noise_sd=2.0, alpha=0.08, n_rows=100)
    0.5
    """
    return _noise_over(check_number(alpha, "alpha"), noise_sd, n_rows)


def _noise_over(divisor: float, noise_sd: float, n_rows: float) -> float:
    sd = check_number(noise_sd, "noise_sd")
    return sd / divisor * sd / check_number(n_rows, "n_rows")
