import shutil
import textwrap
from pathlib import Path

import pytest

# `--fault remainder-unsigned` breaks the two signed cases.
REMAINDERS = """
    matrix:
      type: [u32, i32, i64]
    program: |
      @kernel(workgroup=2)
      def main(xs: In[{{ type }}], out: Out[{{ type }}]):
          out[global_id.x] = xs[global_id.x] % 7
    lanes: 2
    args:
      xs: "{{ [20, 9] if type == 'u32' else [-20, 9] }}"
      out: {count: 2}
"""


@pytest.fixture
def remainders():
    return textwrap.dedent(REMAINDERS)


@pytest.fixture
def add_mocks():
    """Copies the mock plug-ins to a folder."""
    return lambda folder: shutil.copy(Path(__file__).parents[1] / "plugins" / "mock_backends.py", folder)
