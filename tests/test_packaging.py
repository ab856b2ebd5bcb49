"""Which package may import which, what importing costs, and what is shipped."""

import ast
import graphlib
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

import lanediff

ROOT = Path(__file__).parent.parent
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
PACKAGES = {folder: package for package, folder in SETUP["package-dir"].items()}
SOURCES = sorted(
    path.relative_to(ROOT)
    for folder in PACKAGES
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
)
# What a folder or file may import from lanediff. The longest match decides, and "" is everything.
LOWERING = [
    "backends",
    "reference.errors",
    "reference.source",
    "reference.types",
    "reference.launch",
    "reference.language",
    "reference.ptx.syntax",
]
MAY_IMPORT = {
    "reference": ["reference"],
    "generators": ["generators", "reference"],
    "backends": LOWERING,
    "backends/cpu.py": [*LOWERING, "reference.ptx"],
    "backends/opencl": ["backends.opencl", *lanediff.__all__],
    "backends/webgpu": ["backends.webgpu", *lanediff.__all__],
    "reports": ["reports"],
    "conformance": [""],
    "cases": lanediff.__all__,
}


def installed_as(path):
    return Path(*PACKAGES[path.parts[0]].split("."), *path.parts[1:])


def names_used(path, text):
    package = ".".join(installed_as(path).parent.parts)
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from (f"{resolve_name('.' * level + (module or ''), package)}.{x.name}" for x in names)
            case ast.Attribute(value=ast.Name(id="lanediff"), attr=name):
                yield f"lanediff.{name}"


def forbidden_imports(path, text):
    allowed = MAY_IMPORT[max(filter(path.is_relative_to, MAY_IMPORT), key=len)]
    inner = [name.removeprefix("lanediff.") for name in names_used(path, text) if name.startswith("lanediff.")]
    return [
        name
        for name in inner
        if name.split(".")[0] == "cases" or not any(not x or f"{name}.".startswith(f"{x}.") for x in allowed)
    ]


def test_each_package_imports_only_what_it_may():
    modules = [path for path in SOURCES if path.suffix == ".py"]
    assert {path.parts[0] for path in modules} == set(PACKAGES)
    found = {str(path): forbidden_imports(path, (ROOT / path).read_text(encoding="utf-8")) for path in modules}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("reports/junit.py", "from lanediff.reference.language import nodes"),
        ("backends/emit/ptx.py", "from ...reference.interpreter import meaning"),
        ("backends/cuda/engine.py", "def late():\n    import lanediff.reference.ptx.machine"),
        ("backends/opencl/backend.py", "from .. import engine"),
        ("conformance/api.py", "from .cases import queue"),
        ("cases/ops/inputs.py", "import lanediff\nlanediff.oracle"),
    ],
)
def test_a_forbidden_import_is_found(path, line):
    assert len(forbidden_imports(Path(path), line)) == 1


# Inside each package, a part may import only those before it. Parts in one string stand side by side.
ORDER = {
    "lanediff": [
        "reference reports", "generators backends", "isolation", "oracle", "diagnosis", "session",
        "fuzzing launching mutation programs", "api cli pytest", "__main__",
    ],
    "lanediff.reference": ["errors progress types", "source", "launch", "races", "language", "interpreter ptx"],
    "lanediff.reference.ptx": ["syntax", "isa", "machine", "checks", "rehearsals", "interpreter", "replicas"],
    "lanediff.generators.fuzz": ["choices plainness search spelling", "specimen steering values", "language ptx"],
}  # fmt: skip


def module_name(path):
    return ".".join(installed_as(path).with_suffix("").parts).removesuffix(".__init__")


@cache
def import_graph():
    """Late imports and those for type checkers count too. The suites and plug-ins come through the public names."""
    outside = ("cases", "backends/opencl", "backends/webgpu", "conformance/__init__.py")
    paths = {module_name(x): x for x in SOURCES if x.suffix == ".py" and not any(map(x.is_relative_to, outside))}
    graph = {}
    for module, path in paths.items():
        used = names_used(path, (ROOT / path).read_text(encoding="utf-8"))
        homes = {name if name in paths else name.rpartition(".")[0] for name in used}
        graph[module] = (homes & paths.keys()) - {module}
    return graph


def misordered(graph):
    for package, layers in ORDER.items():
        rank = {f"{package}.{part}": number for number, layer in enumerate(layers) for part in layer.split()}
        depth = package.count(".") + 2
        for module, imported in graph.items():
            for other in imported:
                first, second = (".".join(name.split(".")[:depth]) for name in (module, other))
                inside = first.startswith(f"{package}.") and second.startswith(f"{package}.")
                if inside and first != second and rank[second] >= rank[first]:
                    yield module, other


def test_each_part_imports_only_those_before_it():
    assert list(misordered(import_graph())) == []


def test_no_modules_import_each_other_in_a_circle():
    graphlib.TopologicalSorter(import_graph()).prepare()


@pytest.mark.parametrize(
    ("module", "other"),
    [
        ("lanediff.oracle.judge", "lanediff.session.batches"),
        ("lanediff.reference.ptx.machine.steps", "lanediff.reference.ptx.checks.races"),
        ("lanediff.reference.ptx.isa.bits", "lanediff.reference.interpreter.meaning"),
    ],
)
def test_an_import_against_the_order_is_found(module, other):
    assert list(misordered({module: {other}})) == [(module, other)]


def test_the_links_for_type_checkers_show_the_whole_package():
    linked = {link.name: link.resolve() for link in (ROOT / ".package" / "lanediff").iterdir() if link.is_symlink()}
    assert set(linked) == {installed_as(path).parts[1] for path in SOURCES}
    assert all(target.exists() and target.name == name for name, target in linked.items())


def test_importing_lanediff_loads_only_the_standard_library():
    code = "import sys; before = set(sys.modules); import lanediff; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names] == ["lanediff"]


def test_every_package_is_listed():
    found = {".".join(installed_as(path).parent.parts) for path in SOURCES if path.name == "__init__.py"}
    assert found <= set(SETUP["packages"])


def build(kind, folder):
    code = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [built] = (folder / "dist").iterdir()
    return built


@pytest.mark.full
def test_the_sdist_and_its_wheel_hold_every_source_and_nothing_else(tmp_path):
    pytest.importorskip("setuptools", minversion="70.1", reason="needs setuptools 70.1 or later, to build offline")
    # A copy, since an earlier build's list of files would hide a pattern that is missing.
    for path in [*SOURCES, Path("pyproject.toml"), Path("README.md")]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / path)
    with tarfile.open(build("sdist", tmp_path)) as sdist:
        sdist.extractall(tmp_path / "unpacked", filter="data")
    [unpacked] = (tmp_path / "unpacked").iterdir()
    assert [path for path in SOURCES if not (unpacked / path).is_file()] == []
    with zipfile.ZipFile(build("wheel", unpacked)) as wheel:
        shipped = {Path(name) for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == set(map(installed_as, SOURCES))
