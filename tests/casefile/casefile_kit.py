"""Small case files, and what loading them gives."""

import pytest

import lanediff
from lanediff.generators.casefile.selection import select
from lanediff.reference.errors import InputError
from lanediff.session.suites import suites_folder


def holding(description, kind="u32", rest=""):
    """A case whose one buffer is described on line 7. `rest` starts on line 8."""
    return (
        f"program: |\n  @kernel(workgroup=2)\n  def main(a: InOut[{kind}]):\n      pass\n"
        f"lanes: 2\nargs:\n  a: {description}\n{rest}\n"
    )


def ids(*selectors):
    return [ref.id for ref in select(list(map(str, selectors)), suites_folder())]


def contents(path):
    return lanediff.load_case(path).subject.buffers["a"].data


def refusal(path):
    with pytest.raises(InputError) as caught:
        [ref.build() for ref in select([str(path)], suites_folder())]
    return caught.value


def judged(path, backend="cpu"):
    [result] = lanediff.run(path, backend=backend).results
    return result
