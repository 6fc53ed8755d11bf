"""End-to-end tests: the real programs on the real kernel."""

import pytest

pytest.register_assert_rewrite("harness.checks")
