"""Saves records as JSON and reads them back. Both directions follow the dataclasses, so a new field needs no code.

The text is read and written by `json`, and msgspec only builds the records from it. msgspec's own JSON has no form for
NaN, nor for the lone surrogates that stand for undecodable bytes in a file's name.
"""

from __future__ import annotations

import json
from dataclasses import fields
from typing import TYPE_CHECKING

from .errors import ReportError
from .records import Campaign, Run

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

FORMAT = 1

_FIX = "Pass a file written by `lanediff run --json` or `lanediff fuzz --json`, unedited."


def to_json(record: DataclassInstance) -> str:
    document = {"format": FORMAT, **_fields_of(record)}
    if isinstance(record, Campaign):
        # Scripts that read a run's `results` can then read a campaign too.
        results = (finding.result for finding in record.findings)
        document["results"] = [{"id": each.id, "backend": each.backend, "status": each.status} for each in results]
    return json.dumps(document, default=_fields_of, indent=1) + "\n"


def from_json(text: str) -> Run | Campaign:
    """Keys that no record has are ignored, so that a later release may add some within one format."""
    import msgspec  # here, so that a run that only saves does not wait for it

    document = _parse(text)
    try:
        return msgspec.convert(document, _record_type(document))
    except msgspec.ValidationError as error:
        raise ReportError(f"The saved results are damaged. {error}.", _FIX) from None
    except UnicodeEncodeError as error:
        # msgspec keeps lone surrogates in a text field, and meets them anywhere else with this error.
        raise ReportError(
            f"The saved results are damaged. {json.dumps(error.object)} is not a valid key or value where it stands.",
            _FIX,
        ) from None


def _fields_of(record: DataclassInstance) -> dict[str, object]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _parse(text: str) -> dict[str, object]:
    """The JSON object in `text`, if it is in a format that this release reads."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReportError(f"The saved results are not JSON: {error}.", _FIX) from None
    if not isinstance(document, dict) or not _is_format_number(document.get("format")):
        raise ReportError("These are not lanediff's results: they have no `format` number.", _FIX)
    if document["format"] > FORMAT:
        raise ReportError(
            f"The results are in format {document['format']}, and this lanediff reads format {FORMAT}.",
            "Upgrade lanediff to the release that wrote them.",
        )
    return document


def _is_format_number(value: object) -> bool:
    return type(value) is int and value >= 1  # `isinstance` would let `true` pass


def _record_type(document: dict[str, object]) -> type[Run | Campaign]:
    if "mutants" in document:
        raise ReportError("The file holds a mutation score, which `lanediff report` does not render.", _FIX)
    if "programs" in document:
        return Campaign
    if "results" in document:
        return Run
    raise ReportError("The file has neither a run's `results` nor a campaign's `programs`.", _FIX)
