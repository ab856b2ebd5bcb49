"""Runs an edited copy of a shipped suite through the real harness."""

import shutil
import tempfile
from pathlib import Path

import pytest

import lanediff
from lanediff.session.suites import suites_folder

BACKENDS = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def run_variant(case_id, edits, backend="cpu"):
    """`edits` gives, by file, the texts to replace. Returns the case's result on each backend."""
    suite, case = case_id.split("/", 1)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(suites_folder() / suite, folder, dirs_exist_ok=True)
        for name, replacements in edits.items():
            text = Path(folder, name).read_text()
            for old, new in replacements.items():
                assert old in text, f"{name} no longer has {old!r}"
                text = text.replace(old, new)
            Path(folder, name).write_text(text)
        return lanediff.run(folder, case, backend=backend).results


def refusal(case_id, edits):
    """Why a variant is invalid. A wrong kernel is: the reference runs it, and disagrees with the host's answers."""
    [result] = run_variant(case_id, edits)
    assert result.status == "invalid"
    return result.failure.message
