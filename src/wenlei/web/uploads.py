"""HTTP statuses for upload errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException

from wenlei.files.atomic import is_disk_full
from wenlei.utils.i18n import _
from wenlei.web.upload_worker import UploadTooLargeError


@contextmanager
def translate_upload_errors() -> Iterator[None]:
    try:
        yield
    except UploadTooLargeError as error:
        raise HTTPException(413, error.message) from None
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise HTTPException(507, _("The server's disk is full.")) from None
