"""Server options and limits. docs/serving.md documents them."""

import ipaddress
import re
from dataclasses import dataclass, field

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

API_KEY_VARIABLE = "WENLEI_API_KEY"
MEGABYTE = 2**20
# An explanation is hundreds of times larger than its text.
MAX_EXPLAINED_CHARACTERS = 100_000
MAX_SCORES = 1_000_000
MAX_UPLOAD_ROWS = 1_000_000
MAX_UPLOAD_SECONDS = 600
MAX_UPLOAD_DISK_MB = 4096
MAX_FORM_FIELDS = 40
MAX_BULK_REQUESTS = 8
BODY_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    allowed_hosts: tuple[str, ...] = ()
    root_path: str = ""
    threads: int | None = None
    max_body_mb: int = 16
    max_upload_mb: int = 100
    max_upload_memory_mb: int = 1024
    max_texts: int = 1000
    max_queue: int = 256
    grace_seconds: int = 25

    def __post_init__(self) -> None:
        if not (self.api_key or self.allow_anonymous or is_loopback(self.host)):
            raise InputError(
                _(
                    "Other machines can reach {host!r}, so set an API key in {variable}, or pass "
                    "--no-api-key to answer anyone.",
                    host=self.host,
                    variable=API_KEY_VARIABLE,
                )
            )
        if self.api_key and not re.fullmatch(r"[!-~]+", self.api_key):
            raise InputError(
                _("{variable} must be printable ASCII with no spaces.", variable=API_KEY_VARIABLE)
            )
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", self.root_path, re.ASCII):
            raise InputError(
                _("--root-path must be a path such as /news, not {root_path!r}.", root_path=self.root_path)
            )
        for host in self.allowed_hosts:
            if not re.fullmatch(r"[\w.:\[\]-]+", host, re.ASCII):
                raise InputError(
                    _("--allow-host takes a name such as news.example.com, not {host!r}.", host=host)
                )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
