import pytest

from e2e.checkout.support import Checkout
from harness.needs import need


@pytest.fixture
def checkout(ambit):
    need("git", "fuse")
    return Checkout(ambit)


@pytest.fixture(params=["checkout", "worktree"])
def either(ambit, request):
    """A checkout, and then a linked worktree."""
    need("git", "fuse")
    return Checkout(ambit, linked=request.param == "worktree")
