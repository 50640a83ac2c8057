"""The errors a user can cause. The command line prints them without a traceback."""


class FlatwoodError(Exception):
    """A failure whose message names the cause and the remedy."""


class ModelError(FlatwoodError, ValueError):
    """The model is missing, unfitted, damaged or past a limit."""


class UnsupportedModelError(ModelError):
    """The model is sound, but uses something that flatwood cannot reproduce exactly."""


class DataError(FlatwoodError, ValueError):
    """A data file or array cannot be read as it stands."""


class UsageError(FlatwoodError, ValueError):
    """An option has a value that cannot work."""


class ToolchainError(FlatwoodError):
    """The C compiler is missing or failed."""


class MismatchError(FlatwoodError, AssertionError):
    """The compiled file and its model disagree."""
