"""One self-contained page for a run, a campaign or a comparison.

The verdict and the grid are plain HTML. Findings and results are data that the scripts in `page/` draw on demand.
"""

import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from .html_contents import Record, contents_of
from .html_data import page_data
from .html_details import clip
from .html_summary import summarise
from .text import counted

_PAGE = files("lanediff.reports") / "page"
_STYLES = ("page.css", "detail.css", "pictures.css")
_SCRIPTS = (
    "dom.js", "data.js", "address.js", "copying.js", "lanes.js", "words.js", "matrix.js", "race.js", "listing.js",
    "detail.js", "page.js",
)  # fmt: skip


def to_html(record: Record) -> str:
    contents = contents_of(record)
    style = _read(*_STYLES)
    script = _read(*_SCRIPTS)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(text=clip, prose=_prose, counted=counted, number="{:,}".format)
    template = environment.from_string(_read("page.html.j2"))
    return template.render(
        summary=summarise(record, contents),
        contents=contents,
        data=page_data(contents),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'",
    )


def _prose(text: str) -> str:
    """As HTML. Messages quote code between backticks."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(clip(text)))


def _read(*names: str) -> str:
    return "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    """How a content security policy names the one style or script that may run."""
    digest = sha256(text.encode()).digest()
    return f"'sha256-{b64encode(digest).decode()}'"
