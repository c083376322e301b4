"""The exceptions that both packages raise for trouble that the user can mend."""


class Error(Exception):
    """Trouble with a model, an input, a dump or a device. Its text is ready to show."""

    layer: str | None = None

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.layer is None else f"layer {self.layer!r}: {message}"


class InvalidArgumentError(Error, ValueError):
    """Tensors or parameters that an operator does not take."""


class BackendUnavailableError(Error):
    """A backend that cannot run on this machine, such as GpuAcc with no OpenCL driver."""


def require(condition: object, reason: str) -> None:
    """Refuse with `reason` unless `condition` holds."""
    if not condition:
        raise InvalidArgumentError(reason)
