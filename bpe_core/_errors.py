class BpeError(ValueError):
    """A problem that the user can fix. The message says what is wrong, in one line."""


class MissingInputError(BpeError):
    """An input has no files, or none yet."""


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
