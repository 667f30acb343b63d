"""What warpfit raises. `Refused` stands beside the result that it carries."""


class Error(Exception):
    """The base of every warpfit error."""


class InvalidInput(Error, ValueError):
    """A key, a value or a device name has no meaning."""


class UnsupportedTriton(Error, RuntimeError):
    """Triton is missing, or is a version whose launches warpfit cannot be sure to see."""
