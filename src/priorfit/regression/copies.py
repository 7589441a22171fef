"""Telling copied rows from noise-free ones, where either would make the fit exact.

More columns than distinct rows can fit any response, and a copy then seems to prove that there is
no noise. A summary shows copies only as a low rank, and must not tell them from ``sample_weight``.
"""

# Fewer directions than this are more often a made-up example than all the distinct rows.
LEAST_RANK = 8


def could_be_copies(rank: int, dof: float, n_varying: int) -> bool:
    """Whether to doubt an exact fit that takes ``rank`` of the rows' ``dof`` degrees of freedom.

    Copies leave the ``n_varying`` columns short of full rank. So do sets of indicators, but by a
    third at most, and their exact fit is believed once many spare rows bear it out.
    """
    if rank >= min(dof, n_varying):
        return False
    is_far_short = 3 * rank < 2 * n_varying
    if rank < LEAST_RANK:
        return (is_far_short or dof < n_varying) and dof <= rank * max(rank, 2)
    return is_far_short or dof <= 3 * rank
