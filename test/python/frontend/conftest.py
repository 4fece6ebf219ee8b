import pytest

from fuser.runtime.driver import has_gpu


@pytest.fixture(params=["cpu", "sim", *([pytest.param("cuda", marks=pytest.mark.gpu)] if has_gpu() else [])])
def target(request):
    """These tests also run on a real GPU, where there is one."""
    return request.param
