"""The library's one exception and one warning."""


class SplatError(ValueError):
    """Bad input. The message names the file or argument, the cause and the remedy."""


class SplatWarning(UserWarning):
    """The work went on, but something was dropped, lost or replaced."""
