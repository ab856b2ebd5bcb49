"""Compiles a file with nvcc in two steps, so that the preprocessed text can be the cache's key, and can be cut."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from lanediff.backends.cuda.bindings import cuda_module, stamped_version
from lanediff.backends.emit.targets import capability
from lanediff.reference.errors import CompilerCrash, Unavailable
from lanediff.reference.ptx.syntax.parser import CONSTANT_WRITE

from .cache import cached
from .diagnostics import Refused, diagnostics, with_source_lines
from .entries import unit_for, with_symbols
from .files import Compiled, CudaFile
from .host_code import Complaint, without_host_code
from .missing_headers import header_not_found, may_be_left_out, stand_in_for

# Each of these only lets more files compile.
FLAGS = ("-lineinfo", "-Xcompiler=-w", "--expt-relaxed-constexpr", "--extended-lambda", "-allow-unsupported-compiler")
ENVIRONMENT = {"LC_ALL": "C", "SOURCE_DATE_EPOCH": "0"}  # messages that we can read, and a `__TIME__` that stays
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
STAND_INS = "absent/a/b/c/d"  # deep, so that there is room for a header such as "../../common.h"
REFUSED = b"refused\n"  # begins an entry of the cache that holds a log, and not PTX
_FOR_THE_PREPROCESSOR = re.compile(r"-[DU].")
_CONSTANT_WARNING = re.compile(r"(?:warning: )?(.+)\((\d+)\): Warning: Cannot store to pointer that points to constant")
_MARKER = re.compile(r'# (?P<line>\d+) "(?P<file>.*)"(?P<flags>[ \d]*)')
_OFFSET = re.compile(r"@offset(-?\d+)")


@cache
def installed_nvcc(chosen: str) -> Nvcc | None:
    """`chosen` is the value of CUDACXX."""
    if chosen and not shutil.which(chosen):
        raise Unavailable(
            f"CUDACXX is `{chosen}`, which is not a program", "set it to the path of an nvcc, or unset it."
        )
    try:
        packaged = cuda_module("pathfinder").find_nvidia_binary_utility("nvcc")
    except Unavailable:
        packaged = None
    path = shutil.which(chosen or packaged or "nvcc")
    return Nvcc(os.path.abspath(path)) if path else None


class Nvcc:
    def __init__(self, path: str) -> None:
        self.path = path
        self.name = f"nvcc {stamped_version(self._run(['--version'], tempfile.gettempdir()).stdout)}"

    def defect(self, target: str) -> str:
        """Why it cannot compile even an empty file, as when there is no host compiler."""
        with tempfile.TemporaryDirectory(prefix="lanediff-") as folder:
            Path(folder, "empty.cu").touch()
            done = self._run(["-ptx", *_flags_for(target), "empty.cu"], folder)
        return _log(done).strip().partition("\n")[0] if done.returncode else ""

    def compile(self, file: CudaFile, entries: Sequence[str], target: str) -> tuple[Compiled, list[str]]:
        """Also gives the headers that it did without."""
        flags = [*_flags_for(target), *(flag for flag in file.flags if not _FOR_THE_PREPROCESSOR.match(flag))]
        with tempfile.TemporaryDirectory(prefix="lanediff-") as folder:
            Path(folder, "unit.cu").write_bytes(unit_for(file, entries))
            text, missing = self._preprocess(file, flags, folder)
            key = self.name, flags, list(map(os.environ.get, FLAG_VARIABLES)), hashlib.sha256(text).digest(), missing
            outcome = cached(key, lambda: self._outcome(text, flags, folder, may_cut=bool(missing)))
        if outcome.startswith(REFUSED):
            raise Refused(self.name, os.fsdecode(outcome.removeprefix(REFUSED)), missing)
        return replace(with_symbols(outcome.decode(errors="replace"), entries), compiler=self.name), missing

    def _preprocess(self, file: CudaFile, flags: Sequence[str], folder: str) -> tuple[bytes, list[str]]:
        missing: list[str] = []
        while True:
            Path(folder, "options").write_bytes(_preprocessor_options(file))
            done = self._run(["-E", *flags, "-Xcompiler", "@options", "unit.cu"], folder)
            if done.returncode == 0:
                return done.stdout, missing
            log = os.fsdecode(done.stderr)
            header = header_not_found(log)
            own_folder = file.folders[0]
            if header and own_folder not in file.includes and os.path.isfile(os.path.join(own_folder, header)):
                # It is named in angle brackets. Not sooner, or the user's `math.h` would hide the system's.
                file = replace(file, includes=(*file.includes, own_folder))
                continue
            stand_in = Path(os.path.normpath(Path(folder, STAND_INS, header)))
            has_room = stand_in.is_relative_to(Path(folder, "absent"))
            if not may_be_left_out(header) or header in missing or not has_room:
                raise Refused(self.name, log, missing)
            Path(folder, STAND_INS).mkdir(parents=True, exist_ok=True)
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            stand_in.write_text(stand_in_for(header))
            missing.append(header)

    def _outcome(self, preprocessed: bytes, flags: Sequence[str], folder: str, may_cut: bool) -> bytes:
        """The PTX, or the errors. With `may_cut`, host code that has errors is left out until none remains."""
        text = preprocessed.decode(errors="surrogateescape")
        if may_cut:
            text = _with_offsets(text)
        while True:
            Path(folder, "unit.cup").write_bytes(text.encode(errors="surrogateescape"))
            done = self._run(["-ptx", *flags, "-Xcudafe=--error_limit=1000", "unit.cup", "-o", "unit.ptx"], folder)
            output = Path(folder, "unit.ptx")
            ptx = _OFFSET.sub("", output.read_text("utf-8", "replace")) if output.exists() else ""
            if done.returncode == 0:
                return (ptx + _constant_writes(_OFFSET.sub("", _log(done)))).encode()
            log = _log(done)
            shorter = without_host_code(text, _complaints(log)) if may_cut else text
            if shorter == text:
                return REFUSED + os.fsencode(self._lasting_errors(_OFFSET.sub("", log), ptx))
            text = shorter

    def _lasting_errors(self, log: str, ptx: str) -> str:
        """Raises if the failure may not be the file's, as with a full disk, so that it is not kept."""
        log = with_source_lines(log, ptx)
        if diagnostics(log) and "catastrophic" not in log:
            return log
        if re.search(r"Segmentation fault|died due to signal|Internal Compiler Error", log):
            raise CompilerCrash(
                f"{self.name} crashed: {log.strip()[:400]}", "try `--front-end nvrtc`, or another nvcc."
            )
        raise Refused(self.name, log)

    def _run(self, arguments: Sequence[str], folder: str) -> subprocess.CompletedProcess[bytes]:
        environment = os.environ | ENVIRONMENT | {"TMPDIR": folder}
        try:
            return subprocess.run(
                [self.path, *arguments], cwd=folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL
            )
        except OSError as problem:
            raise Unavailable(
                f"cannot run {self.path}: {problem.strerror}", "set CUDACXX to an nvcc that works."
            ) from None


def _log(done: subprocess.CompletedProcess[bytes]) -> str:
    return os.fsdecode(done.stderr + done.stdout)


def _constant_writes(log: str) -> str:
    """The compiler makes each a trap with no line, so its warnings are kept as comments for the interpreter."""
    return "".join(f"// {CONSTANT_WRITE} {line} {file}\n" for file, line in _CONSTANT_WARNING.findall(log))


def _flags_for(target: str) -> list[str]:
    flags = [f"-arch={target.replace('sm_', 'compute_')}", *FLAGS]
    if target.endswith("a"):  # `nvcc -ptx` defines these, and `nvcc -E` forgets to
        number = capability(target)
        flags.append(f"-D__CUDA_ARCH_FEAT_SM{number}_ALL")
        flags += [f"-D__CUDA_ARCH_{kind}__={number}0" for kind in ("SPECIFIC", "FAMILY_SPECIFIC")]
    return flags


def _preprocessor_options(file: CudaFile) -> bytes:
    """They go in a file, since nvcc would split a user's text at commas and hand the pieces to a shell."""
    own_folder, *others = file.folders
    options = ["-iquote", own_folder, *(f"-I{folder}" for folder in others)]
    options += ["-idirafter", STAND_INS, "-fno-working-directory"]
    options += [f"-D{define}" for define in file.defines]
    options += filter(_FOR_THE_PREPROCESSOR.match, file.flags)
    return b"\n".join(re.sub(rb"""([\s'"\\])""", rb"\\\1", os.fsencode(option)) for option in options)


def _with_offsets(text: str) -> str:
    """Adds to each file name how far its line numbers are from this text's, so that errors can be found here."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if marker := _MARKER.fullmatch(line):
            next_line = index + 2
            offset = next_line - int(marker["line"])
            lines[index] = f'# {marker["line"]} "{marker["file"]}@offset{offset}"{marker["flags"]}'
    return "\n".join(lines)


def _complaints(log: str) -> list[Complaint]:
    complaints = []
    for error in diagnostics(log):
        offset = _OFFSET.search(error.file)
        if offset and not error.is_deliberate:
            complaints.append(Complaint(error.line + int(offset[1]), error.column, error.is_syntax))
    return complaints
