"""The user-facing exception."""

import errno

from wenlei.utils.i18n import _, get_language


class InputError(ValueError):
    """An invalid file, argument or request. The CLI exits with status 2, and the server returns HTTP 422."""

    @property
    def message(self) -> str:
        """The translatable message, for nesting in another. `str(error)` is plain text."""
        return self.args[0] if self.args else ""


def describe_os_error(error: OSError) -> str:
    """Return the error's description, translatable for common error numbers."""
    messages = {
        errno.ENOENT: _("No such file or directory"),
        errno.EACCES: _("Permission denied"),
        errno.EPERM: _("Operation not permitted"),
        errno.EISDIR: _("Is a directory"),
        errno.ENOTDIR: _("Not a directory"),
        errno.EEXIST: _("File exists"),
        errno.ENAMETOOLONG: _("File name too long"),
        errno.EROFS: _("Read-only file system"),
        errno.ENOSPC: _("No space left on device"),
        errno.EFBIG: _("File too large"),
        errno.EADDRINUSE: _("Address already in use"),
    }
    return messages.get(error.errno or 0) or error.strerror or str(error)


def describe_library_error(error: BaseException) -> str:
    """Return the library's English message, or only the exception's name in other languages."""
    return str(error) if get_language() == "en" else type(error).__name__
