import pytest

from ..audit.conftest import log  # noqa: F401
from ..network.conftest import network  # noqa: F401
from .support import Held


@pytest.fixture
def hold(ambit):
    """Starts a holder under these rules, and returns it once it takes commands."""
    return lambda rules, **keywords: Held(ambit, rules, **keywords).ready()
