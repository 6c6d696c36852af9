"""The library's exceptions and its warning."""


class SplatError(ValueError):
    """Bad input. The message names the file or argument, the cause and the remedy."""


class CudaUnavailableError(SplatError):
    """This machine cannot run the kernels."""


class GpuFullError(CudaUnavailableError):
    """The GPU has no room for what was asked."""


class SplatWarning(UserWarning):
    """The work went on, but something was dropped, lost or replaced."""
