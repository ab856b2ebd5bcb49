"""Saves records as JSON and reads them back. Both directions follow the dataclasses, so a new field needs no code."""

from __future__ import annotations

import json
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

from .errors import ReportError
from .records import Campaign, Run

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

FORMAT = 1

_FIX = "Pass a file written by `lanediff run --json` or `lanediff fuzz --json`, unedited."
_JSON_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    NoneType: "null",
}


def to_json(record: DataclassInstance) -> str:
    document = {"format": FORMAT, **_fields_of(record)}
    if isinstance(record, Campaign):
        results = (finding.result for finding in record.findings)
        document["results"] = [{"id": each.id, "backend": each.backend, "status": each.status} for each in results]
    return json.dumps(document, default=_fields_of, indent=1) + "\n"


def from_json(text: str) -> Run | Campaign:
    """Keys that no record has are ignored, so that a later release may add some within one format."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReportError(f"The saved results are not JSON: {error}.", _FIX) from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ReportError("These are not lanediff's results: they have no `format` number.", _FIX)
    if version > FORMAT:
        raise ReportError(
            f"The results are in format {version}, and this lanediff reads format {FORMAT}.",
            "Upgrade lanediff to the release that wrote them.",
        )
    if "mutants" in document:
        raise ReportError("The file holds a mutation score, which `lanediff report` does not render.", _FIX)
    if "programs" not in document and "results" not in document:
        raise ReportError("The file has neither a run's `results` nor a campaign's `programs`.", _FIX)
    record: Run | Campaign = _read(Campaign if "programs" in document else Run, document, "")
    return record


def _fields_of(record: DataclassInstance) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _read(hint: Any, value: Any, path: str) -> Any:
    """`value` as the type `hint`. `path` says where it is in the file."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _read(present, value, path)
    if origin is list:
        items = enumerate(_checked(list, value, path))
        return [_read(arguments[0], item, f"{path}[{index}]") for index, item in items]
    if origin is dict:
        entries = _checked(dict, value, path).items()
        return {key: _read(arguments[1], item, f"{path}[{key!r}]") for key, item in entries}
    if hint in _JSON_NAMES:
        return _checked(hint, value, path)
    if issubclass(hint, Enum):
        return _read_member(hint, value, path)
    assert is_dataclass(hint), f"{hint} has no JSON form"
    return _read_record(hint, _checked(dict, value, path), path)


def _read_member(kind: type[Enum], value: Any, path: str) -> Enum:
    try:
        return kind(value)
    except ValueError:
        choices = ", ".join(str(member.value) for member in kind)
        raise ReportError(f"`{path}` is {value!r}, which is none of {choices}.", _FIX) from None


def _read_record(kind: Any, entries: dict[str, Any], path: str) -> Any:
    values = {}
    for name, hint, required in _schema(kind):
        place = f"{path}.{name}" if path else name
        if name in entries:
            values[name] = _read(hint, entries[name], place)
        elif required:
            raise ReportError(f"`{place}` is missing.", _FIX)
    return kind(**values)


@cache
def _schema(kind: Any) -> list[tuple[str, Any, bool]]:
    """Each field's name and type, and whether it lacks a default."""
    hints = get_type_hints(kind)
    return [
        (field.name, hints[field.name], field.default is MISSING and field.default_factory is MISSING)
        for field in fields(kind)
    ]


def _checked(kind: type, value: Any, path: str) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ReportError(f"`{path}` should be {_JSON_NAMES[kind]}, but is {_JSON_NAMES[type(value)]}.", _FIX)
