"""The exceptions of this package. A command that fails is a result, and raises none of them."""


class AmbitError(Exception):
    """The base of the others."""


class LaunchError(AmbitError):
    """A sandbox or a command could not be started. The text is Ambit's, and names the cause."""


class SandboxEnded(AmbitError):
    """The sandbox was closed, or has ended as at one of its limits. No later call can work."""


class TransferError(AmbitError):
    """A file or a folder could not be copied, for a reason that no OSError describes."""


class ChangesRefused(AmbitError):
    """`ambit apply` found a change that it must not make, and so made none."""


class PoolBusy(AmbitError):
    """Too many callers wait for a sandbox, or none came in time."""


class PoolClosed(AmbitError):
    """The pool hands out no more sandboxes."""
