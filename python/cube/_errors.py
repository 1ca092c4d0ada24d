class Error(RuntimeError):
    """A failed check, a mistake in a kernel or its launch, or a failure of the device."""

    __module__ = "cube"


class CompileError(Error):
    """C++ did not build. The message is clang's."""

    __module__ = "cube"


class UnsupportedError(Error):
    """A kernel asks for more than the device has."""

    __module__ = "cube"


class InternalError(Error):
    """A bug in Cube itself."""

    __module__ = "cube"
