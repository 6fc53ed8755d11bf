import pytest

from .support import has_rootless_drafts


@pytest.fixture(autouse=True)
def drafts_work_here(request, mode, machine):
    """Before Linux 6.6 a rootless draft is refused, and one test shows that."""
    if mode == "rootless" and "its_refusal" not in request.node.name and not has_rootless_drafts():
        pytest.skip("this kernel's tmpfs holds no extended attributes")
