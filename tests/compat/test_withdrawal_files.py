"""A bundle with a date, and a revocation list, in v2/. Never regenerate those files."""

import platform

import pytest

from .test_version_2 import KEPT


@pytest.mark.modes("rootless")
def test_a_bundle_with_a_date_and_a_revocation_list(ambit):
    bundle, listed = (ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
                      for name in (f"expiring.{platform.machine()}.ambc", "revoked"))
    assert ambit.run(bundle, "echo", "ran").stdout == "ran\n"
    shown = ambit.spawn(ambit.programs / "ambit", "show", bundle).finish().stdout
    assert "Expires       2999-01-31T09:00:00Z" in shown
    refused = ambit.run(bundle, "echo", "ran", options=["--revoked", listed])
    assert refused.returncode == 125 and f": for {platform.machine()}" in refused.stderr
