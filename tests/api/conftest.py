import pytest


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def place(torch, backend):
    """Where tensors are made."""
    return "cuda" if backend == "cuda" and torch.cuda.is_available() else "cpu"
