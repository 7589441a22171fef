"""Telling copied rows from noise-free ones, where either would make the fit exact.

More columns than distinct rows can fit any response, and a copy then seems to prove that there is
no noise. A summary shows copies only as a low rank, and must not tell them from ``sample_weight``.
"""


def could_be_copies(rank: int, dof: float, n_varying: int) -> bool:
    """Whether to doubt an exact fit that takes ``rank`` of the rows' ``dof`` degrees of freedom.

    It is believed where the rank is very small for the rows, or where the rows outnumber the
    ``n_varying`` columns and these have most of the rank that they could.
    """
    is_wide = dof < n_varying or 2 * rank < n_varying
    return is_wide and rank < dof <= rank * max(rank, 2)
