"""Localised template rendering, shared by the reports and the served pages."""

import base64
import hashlib
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wenlei.results import highlighting
from wenlei.results.reasons import translate_reason
from wenlei.utils.i18n import Message, Option, _, get_language, plural


class TemplateRenderer:
    """Loads from the `templates` and `static` directories of `package`, then of `wenlei.reporting`."""

    def __init__(self, package: str = "wenlei.reporting") -> None:
        packages = dict.fromkeys([package, "wenlei.reporting"])
        self._loader = ChoiceLoader(
            [PackageLoader(name, directory) for name in packages for directory in ("templates", "static")]
        )
        self._environment = Environment(
            loader=self._loader,
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            finalize=lambda value: str(value) if isinstance(value, Message) else value,
        )
        self._environment.globals.update(
            _=_, plural=plural, Option=Option, language=get_language, translate_reason=translate_reason
        )
        self._environment.filters["percent"] = "{:.1%}".format

    def render(self, name: str, /, **values: Any) -> str:
        return self._environment.get_template(name).render(values)

    def read_static(self, name: str) -> Markup:
        return Markup(self._loader.get_source(self._environment, name)[0])

    def build_stylesheet(self, name: str) -> Markup:
        """Return the base styles followed by the stylesheet `name`."""
        return self.read_static("base.css") + Markup(highlighting.STYLE) + self.read_static(name)


@cache
def compute_csp_hash(source: str) -> str:
    """Return the Content-Security-Policy hash source for an inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
