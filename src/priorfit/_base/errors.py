"""The error and the warning that priorfit raises."""


class InputError(ValueError):
    """Bad input. The message names the argument or column, the value and the way out."""


class NotNumericError(InputError, TypeError):
    """Text or objects where numbers belong. scikit-learn's protocol expects a TypeError."""


class ConvergenceWarning(UserWarning):
    """An iterative method stopped before it reached the accuracy asked for."""
