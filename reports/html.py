"""One self-contained page for a run or a campaign.

The verdict and the grid are plain HTML. Findings and results are data that the scripts in `page/` draw on demand.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from .html_data import clip, page_data
from .html_summary import summarise
from .records import Campaign, Run
from .text import counted

_PAGE = files("lanediff.reports") / "page"
_STYLES = ("page.css", "detail.css")
_SCRIPTS = ("dom.js", "data.js", "lanes.js", "words.js", "listing.js", "detail.js", "page.js")


def to_html(record: Run | Campaign) -> str:
    style = _read(*_STYLES)
    script = _read(*_SCRIPTS)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(text=clip, counted=counted, number="{:,}".format)
    template = environment.from_string(_read("page.html.j2"))
    return template.render(
        summary=summarise(record),
        toolchains=record.toolchains,
        data=page_data(record),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'",
    )


def _read(*names: str) -> str:
    return "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    """How a content security policy names the one style or script that may run."""
    digest = sha256(text.encode()).digest()
    return f"'sha256-{b64encode(digest).decode()}'"
