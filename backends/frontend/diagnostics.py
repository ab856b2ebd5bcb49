"""Reads a compiler's errors, and tells the file's author what to do about the first."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanediff.backends.cuda.acceptance import newest_installed, refusal_of
from lanediff.backends.cuda.ptx_text import no_newer_than, to_assemble
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.source import read_source, true_place, unescaped_path

from .entries import ENTRY_FILE, names_in_source
from .files import Compiled, CudaFile

ERRORS_SHOWN = 4
# As NVIDIA's front end writes them, with the line and a caret below, and as gcc and clang do.
_ERROR = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<gnu_line>\d+)(?::\d+)?):? "
    r"(?:catastrophic |fatal )?[Ee]rror(?: #[\w-]+)?: "
    r"(?P<message>.*)(?:(?:\n[ \t].*)*?\n  (?P<indent>[ \t]*)(?:\| *)?\^.*)?",
    re.M,
)
_ASSEMBLER_ERROR = re.compile(r"^.*ptxas .*, line (\d+); (?:error|fatal) *: (.*)", re.M)
MAY_NEED_ANOTHER_GPU = "target"  # the detail of such an error
_ANOTHER_GPU = "if it is written for another GPU, name that one, as in `--target sm_100`."

# By what the first error says.
ENTRY_FIXES = {
    "instance of function template|argument list for .* is missing": "give arguments that fit the template, as in "
    "`entry: {entry}<float, 32>`.",
    "overloaded": "pick one with a cast, as in `entry: (void (*)(float*, int)) {entry}`.",
    "__global__|__host__|__device__": "name a `__global__` function, or write one that calls this.",
}
SOURCE_FIXES = {
    "No such file|file not found|open source file": "add the header's folder to `include`.",
    "#error|static assertion": f"give it the `define` values that it asks for; {_ANOTHER_GPU}",
    r"\.target": _ANOTHER_GPU,
    "__host__ function|undefined in device code": "mark what the kernel uses `__device__`.",
    '"std" has no member|JIT mode': "include its header; in device code, use `cuda::std` from <cuda/std/...>.",
    "is undefined": "declare it, include its header or set it in `define`; mark a function that the kernel calls "
    "`__device__`.",
}


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    column: int
    message: str
    text: str

    @property
    def place(self) -> tuple[str, int]:
        return true_place(self.file, self.line)

    @property
    def is_syntax(self) -> bool:
        return self.message.startswith("expected")

    @property
    def is_deliberate(self) -> bool:
        """The file's author asked for it, so it is never got rid of."""
        return self.message.startswith(("#error", "static assertion"))


class Refused(Exception):
    """A compiler did not take a file. `missing` are the headers that it was tried without."""

    def __init__(self, compiler: str, log: str, missing: Sequence[str] = ()) -> None:
        super().__init__(compiler, log, missing)
        self.compiler = compiler
        self.log = log
        self.missing = missing

    @property
    def is_about_an_entry(self) -> bool:
        errors = diagnostics(self.log)
        return bool(errors) and errors[0].file == ENTRY_FILE


def diagnostics(log: str) -> list[Diagnostic]:
    return [
        Diagnostic(x["file"], int(x["line"] or x["gnu_line"]), len(x["indent"] or ""), x["message"], x[0])
        for x in _ERROR.finditer(log)
    ]


def check_inline_assembly(compiled: Compiled) -> None:
    """For the compilers that, unlike nvcc, pass it on unread."""
    ptx = to_assemble(compiled.ptx, compiled.entries.values()) if compiled.entries else compiled.ptx
    ptx = no_newer_than(ptx, newest_installed())
    refusal = None if compiled.cubin else refusal_of(ptx)
    if refusal and _ASSEMBLER_ERROR.search(refusal.log):
        raise Refused(compiled.compiler, with_source_lines(refusal.log, ptx))


def with_source_lines(log: str, ptx: str) -> str:
    """An assembler's errors, as if the compiler had found them. In practice they are in inline assembly."""
    return _ASSEMBLER_ERROR.sub(lambda found: f"{_place_of(ptx, int(found[1]))}: error: {found[2]}", log)


def _place_of(ptx: str, line: int) -> str:
    """Where in the source a line of PTX comes from, as `file(line)`."""
    before = "\n".join(ptx.split("\n")[:line])
    locations = re.findall(r"\.loc\s+(\d+) ([1-9]\d*)", before)
    files = dict(re.findall(r'\.file\s+(\d+) "(.*?)"', ptx))
    if not locations or locations[-1][0] not in files:
        return f"the PTX({line})"
    number, source_line = locations[-1]
    return f"{unescaped_path(files[number])}({source_line})"


def explain(file: CudaFile, entries: Sequence[str], refusal: Refused) -> InputError:
    errors = diagnostics(refusal.log)
    if entries and refusal.is_about_an_entry:
        entry = entries[min(errors[0].line, len(entries)) - 1]
        return bad_entry(file, entry, errors[0].message, refusal.missing)
    heading = f"{refusal.compiler} cannot compile it"
    if not errors:
        shown = "\n".join(refusal.log.strip().splitlines()[: 4 * ERRORS_SHOWN])
        return InputError(
            f"{heading}:\n{shown}", "correct the file, its `define` values or its flags.", file.source.file
        )

    errors = _cause_first(errors)
    first = errors[0]
    fix = _choose(SOURCE_FIXES, first.message) or "correct the first error; the others may follow from it."
    if refusal.missing and not re.search(r"\.target|No such file|open source file", first.message):
        heading += f" without {', '.join(refusal.missing)}, which it cannot find"
        fix = f"add the header's folder to `include`, if the kernel needs it. If not, {fix}"
    if refusal.compiler.startswith("NVRTC") and not first.is_deliberate:
        fix += " If nvcc compiles the file, install g++ for it and pass `--front-end nvcc`."
    shown = "\n".join(_shown(file, error) for error in errors[:ERRORS_SHOWN])
    path, line = first.place
    detail = MAY_NEED_ANOTHER_GPU if _ANOTHER_GPU in fix else ""
    if path == file.path:
        return InputError(f"{heading}:\n{shown}", fix, file.source.where(line), (line,), detail=detail)
    return InputError(f"{heading}:\n{shown}", fix, f"{_name_of(path, file)}:{line}", detail=detail)


def _name_of(header: str, file: CudaFile) -> str:
    """One that lies in the file's folder is named from where the file is, as the checks name it."""
    folder = Path(file.path).parent
    if not Path(header).is_relative_to(folder):
        return header
    return str(Path(file.source.file).parent / Path(header).relative_to(folder))


def _cause_first(errors: list[Diagnostic]) -> list[Diagnostic]:
    """One unknown name derails its whole line, and is not always the first thing said of it."""
    on_the_line = [error for error in errors if error.place == errors[0].place]
    cause = next((error for error in on_the_line if "is undefined" in error.message), errors[0])
    return [cause, *(error for error in errors if error not in on_the_line and error.file != ENTRY_FILE)]


def _shown(file: CudaFile, error: Diagnostic) -> str:
    """With the line as its author wrote it. The compiler's own quotation has the macros expanded."""
    path, line = error.place
    try:
        source = file.source if path == file.path else read_source(Path(path), _name_of(path, file))
    except InputError:
        return f"{error.message} ({path}:{line})"
    return f"{error.message}\n  {source.quote(line)}"


def bad_entry(file: CudaFile, entry: str, message: str, missing: Sequence[str] = ()) -> InputError:
    defined = names_in_source(file)
    bare = entry.partition("<")[0].rpartition("::")[2].strip()
    if fix := _choose(ENTRY_FIXES, message):
        fix = fix.format(entry=entry.partition("<")[0])
    elif missing and bare not in defined:
        fix = f"if it is in {', '.join(missing)}, which cannot be found, add the header's folder to `include`."
        if defined:
            fix += f" If not, {suggest(bare, defined)}"
    elif bare in defined or not defined:
        fix = "write it as C++ would, with its namespace and template arguments: `ns::softmax<float, 32>`."
    else:
        fix = suggest(bare, defined)
    return InputError(f"`{entry}` does not name a kernel: {message}", fix, file.source.file)


def _choose(fixes: Mapping[str, str], message: str) -> str:
    return next((fix for pattern, fix in fixes.items() if re.search(pattern, message)), "")
