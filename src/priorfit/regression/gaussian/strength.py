"""Conversion between ridge's penalty and the sd of its prior."""

from priorfit._base.checks import check_number


def ridge_alpha(*, noise_sd: float, prior_sd: float) -> float:
    """The alpha at which ridge is the mode under a ``Normal(0, prior_sd)`` prior.

    With ``standardize=True`` the prior is on the effect of one standard deviation of a column.

    >>> ridge_alpha(noise_sd=3.0, prior_sd=0.5)
    36.0
    """
    return (check_number(noise_sd, "noise_sd") / check_number(prior_sd, "prior_sd")) ** 2


def ridge_prior_sd(*, noise_sd: float, alpha: float) -> float:
    """The sd of the Gaussian prior that ``alpha`` stands for; the inverse of ``ridge_alpha``.

    >>> ridge_prior_sd(noise_sd=3.0, alpha=36.0)
    0.5
    """
    return check_number(noise_sd, "noise_sd") / check_number(alpha, "alpha") ** 0.5
