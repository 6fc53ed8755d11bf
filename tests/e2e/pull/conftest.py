import pytest

from harness.pulling import Puller


@pytest.fixture
def puller(ambit):
    return Puller(ambit)
