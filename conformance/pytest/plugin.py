"""The pytest plugin. Every pytest run loads this, so it imports the rest of lanediff only once it meets a case file."""

from __future__ import annotations

import difflib
import re
import sys
import threading
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .collection import Collection
    from .results import SessionDesk

# `--lanediff-ptxas-flag` is `lanediff_ptxas_flag` in the ini file. Each has its ini type, a metavar and its help.
OPTIONS: dict[str, tuple[Any, str, str]] = {
    "backend": ("args", "NAME", "Run cases on this backend: cuda by default. Repeatable."),
    "select": ("args", "ID", "Keep only the cases under this id prefix. Repeatable."),
    "expectations": ("paths", "FILE", "Known failures. Repeatable."),
    "strict": ("bool", "", "Fail on the vendor bugs that lanediff knows of, too."),
    "repeat": ("string", "N", "Run each case this often, to show flakes."),
    "jobs": ("string", "N", "Worker processes, in all, even with pytest-xdist. One for each core by default."),
    "timeout": ("string", "SECONDS", "For one compilation or one case."),
    "fault": ("string", "NAME", "Inject a known kind of bug."),
    "ptxas": ("args", "PATH", "Assemble with this ptxas. Repeatable."),
    "nvrtc": ("args", "PATH", "Compile with this libnvrtc.so. Repeatable."),
    "compiler": ("linelist", "COMMAND", "Test this command, which compiles {source} to {ptx}. Repeatable."),
    "front-end": ("string", "NAME", "What compiles your .cu files: nvcc, nvrtc or compiler."),
    "ptxas-flag": ("args", "FLAG", "An extra flag for the assembler. Repeatable."),
    "nvrtc-flag": ("args", "FLAG", "An extra flag for NVRTC. Repeatable."),
    "device": ("string", "N", "Which GPU, as `lanediff doctor` numbers them."),
    "target": ("string", "ARCH", "The GPU to compile for, such as sm_80."),
    "json": ("string", "FILE", "Save the results as JSON."),
    "html": ("string", "FILE", "Write a self-contained HTML report."),
}
ACTIONS = {"args": "append", "linelist": "append", "paths": "append", "bool": "store_true", "string": "store"}
CHANNEL = "lanediff_channel"

# Searching the text, and not parsing it, lets a case file with broken YAML be collected and reported.
SNIFFED_BYTES = 4 << 20
PARTS = (("program", "template", "cuda"), ("lanes", "groups"), ("args", "inputs"))  # code, a launch and data
WHOLE_CASES = {"litmus": ("placement", "threads"), "forms": ("opcode", "operands")}  # with keys that each holds
LIKENESS = 0.7  # of a misspelt key to the right one
_KERNEL = re.compile(r"@kernel\b")
_KEY = re.compile(r"""(?:^|[{,])[ -]*["']?(\w+)["']? *:""", re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(r"""^["']?([\w-]+)""", re.MULTILINE)
# What other kinds of YAML hardly ever hold.
_SIGNS = re.compile(r"\.(cu|ptx)\b|\bworkgroup *:|\b(model|python) *: *\S+\.py:\w|^expect *:", re.MULTILINE)


def looks_like_cases(path: Path) -> bool:
    """Whether it has something to run, a launch and data, or is a mistake away from that."""
    try:
        with path.open("rb") as file:
            text = file.read(SNIFFED_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return True  # so that it is reported
    keys = set(_KEY.findall(text))
    missing = [part for part in PARTS if keys.isdisjoint(part)]
    if any(key in keys and not keys.isdisjoint(inner) for key, inner in WHOLE_CASES.items()):
        return True
    if _KERNEL.search(text):
        return len(missing) < len(PARTS)
    if len(missing) != 1:
        return not missing
    written = [key.lower() for key in _TOP_LEVEL_KEY.findall(text)]
    is_misspelt = any(difflib.get_close_matches(key, written, cutoff=LIKENESS) for key in missing[0])
    return is_misspelt or bool(_SIGNS.search(text))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lanediff", "differential conformance tests for GPU code")
    for name, (kind, metavar, text) in OPTIONS.items():
        shown = {"metavar": metavar} if metavar else {}
        group.addoption(f"--lanediff-{name}", action=ACTIONS[kind], help=text, **shown)
        parser.addini(f"lanediff_{name.replace('-', '_')}", text, kind)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "lanediff: a case of a lanediff case file, on one backend")
    config.pluginmanager.register(Plugin(config), "lanediff-session")


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.lock = threading.Lock()
        self.desk: SessionDesk | None = None  # never on a pytest-xdist worker, which asks the controller's
        self.passed_over: list[Path] = []
        self.announced = False

    def open_desk(self) -> SessionDesk:
        from .results import SessionDesk

        with self.lock:
            self.desk = self.desk or SessionDesk(self.config)
            return self.desk

    @cached_property
    def collection(self) -> Collection:
        from .collection import Collection
        from .xdist import RemoteDesk

        channel = getattr(self.config, "workerinput", {}).get(CHANNEL)
        desk = RemoteDesk(channel) if channel else self.open_desk()
        collection = Collection(self.config, desk, self.passed_over)
        self.config.pluginmanager.register(collection, "lanediff-collection")
        return collection

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix.lower() not in (".yaml", ".yml") or file_path.name.startswith("."):
            return None
        if file_path.stem.endswith("expectations") and not looks_like_cases(file_path):
            return None
        if not file_path.stem.endswith(".lanediff"):
            named = self.config.args_source is pytest.Config.ArgsSource.ARGS
            if not (named and any(map(parent.session.isinitpath, (file_path, *file_path.parents)))):
                return None
            if not looks_like_cases(file_path) and not _is_shipped(file_path):
                self.passed_over.append(file_path)
                return None
        return CaseFileNode.from_parent(parent, path=file_path, plugin=self)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.workerinput[CHANNEL] = node.gateway.newchannel()

        def reply(question: bytes) -> None:
            from .xdist import reply_over

            spec = node.gateway.spec
            reply_over(channel, question, self.open_desk, is_local=spec.popen and not spec.python)

        # The callback holds up everything else that this worker sends, so it must not wait for a result.
        channel.setcallback(lambda question: threading.Thread(target=reply, args=(question,), daemon=True).start())

    def pytest_report_collectionfinish(self) -> list[str]:
        return self.desk.header() if self.desk else []

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if self.desk and terminal and not self.announced:
            self.announced = True
            for line in self.desk.header():
                terminal.write_line(line)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.desk:
            return
        for error in self.desk.finish():
            print(error, file=sys.stderr)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR


class CaseFileNode(pytest.File):
    """pytest makes one for the neighbours of a named file too, so nothing is loaded before `collect`."""

    def __init__(self, *, plugin: Plugin, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        return self.plugin.collection.items_in(self)


def _is_shipped(path: Path) -> bool:
    spec = find_spec("lanediff.cases")
    return bool(spec and spec.origin and path.is_relative_to(Path(spec.origin).parent))
