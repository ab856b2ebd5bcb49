import pytest

import lanediff


@pytest.fixture
def kernel(write):
    """A kernel `k`, from its source."""

    def build(text, workgroup=64, entry="k", backend="cpu", **options):
        return lanediff.cuda_kernel(write(text, "k.cu"), entry, workgroup, backend, **options)

    return build
