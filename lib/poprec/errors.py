"""The errors whose message is meant for the user."""


class PoprecError(Exception):
    """A fault that the message explains; the command line prints it without a traceback."""


class DataError(PoprecError, ValueError):
    """Ratings that cannot be read, fetched or split as asked."""


class MissingDataError(DataError):
    """A dataset that only the user can supply, and has not."""


class OtherSplitError(DataError):
    """An outside model's scores that come from other training ratings than the given ones."""


class NeedsTimesError(DataError):
    """A method that weighs ratings by their age was given data without usable times."""


class NeedsRatingsError(DataError):
    """A method or measure that needs ratings, given implicit data."""


class SettingsError(PoprecError, ValueError):
    """A setting that is unknown, out of range, or at odds with the run folder."""


class NegativeScoresError(SettingsError):
    """A method that rescales positive scores, over a model whose best scores are negative."""


class UnknownIdError(PoprecError, LookupError):
    """A user or item that the ratings do not hold."""


class DivergenceError(PoprecError, ArithmeticError):
    """Training or scoring that left the finite numbers."""


class TooLargeError(PoprecError, MemoryError):
    """Work refused, before allocating, because it cannot fit in memory."""


class UnknownIdWarning(UserWarning):
    """Predictions fell back on means for users or items with no training rating."""


class NotFittedError(PoprecError, RuntimeError):
    """A model used before `fit`."""


class NotebookError(PoprecError, RuntimeError):
    """A notebook of a batch run that did not finish."""
