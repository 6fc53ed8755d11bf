import pytest

from ..audit.conftest import log  # noqa: F401
from ..network.conftest import network, sandbox  # noqa: F401
from .support import Person


@pytest.fixture
def person(ambit):
    return Person(ambit)
