"""The library's exceptions and its warning."""


class SplatError(ValueError):
    """Bad input. The message names the file or argument, the cause and the remedy."""


class CudaUnavailableError(SplatError):
    """This machine cannot run the kernels, or has no room for the scene on its GPU."""


class SplatWarning(UserWarning):
    """The work went on, but something was dropped, lost or replaced."""
