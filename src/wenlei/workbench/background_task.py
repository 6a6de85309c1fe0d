"""A long task that a person starts, watches and may cancel."""

import logging
import threading
import traceback
from collections.abc import Callable

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Cancelled, ProgressEvent

log = logging.getLogger("wenlei")


class BackgroundTask:
    """Runs one function at a time on a thread."""

    def __init__(self) -> None:
        self._run_lock = threading.Lock()
        self.progress: ProgressEvent | None = None
        self.error_message: str | None = None
        self.is_cancelled = False

    @property
    def is_running(self) -> bool:
        return self._run_lock.locked()

    def start(self, function: Callable[[], None]) -> None:
        if not self._run_lock.acquire(blocking=False):
            raise InputError(_("This is under way already."))
        self.progress, self.error_message, self.is_cancelled = None, None, False
        threading.Thread(target=self._run, args=[function], daemon=True).start()

    def report_progress(self, event: ProgressEvent) -> None:
        self.progress = event
        if self.is_cancelled:
            raise Cancelled

    def cancel(self) -> None:
        self.is_cancelled = self.is_running

    def _run(self, function: Callable[[], None]) -> None:
        try:
            function()
        except Exception as error:
            self.error_message = describe_error(error)
        finally:
            self._run_lock.release()


def describe_error(error: Exception) -> str | None:
    """Return the message to show for an exception on a background thread. A cancellation has none."""
    if isinstance(error, InputError | Cancelled):
        return error.message if isinstance(error, InputError) else None
    # The exception's message is not logged, because it might quote a document.
    log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return _("wenlei failed at this. Your labels are safe, and its log says where it failed.")
