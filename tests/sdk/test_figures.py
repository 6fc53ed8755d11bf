"""run_code with Debian's matplotlib, which is too large an installation for `make test`."""

import struct

import pytest

from harness.sdk import SHELL_AND_PYTHON

pytestmark = pytest.mark.modes("root", "rootless")


def test_a_figure_comes_back_as_a_png(job):
    with job.sandbox(SHELL_AND_PYTHON + "read /etc/matplotlibrc") as box:
        done = box.run_code("import matplotlib.pyplot as plt\n"
                            "plt.figure(figsize=(2, 1), dpi=50); plt.plot([1, 2]); plt.show()")
        assert done.ok, done.error
        (image,) = done.images
        assert image.startswith(b"\x89PNG") and struct.unpack(">II", image[16:24]) == (100, 50)
        assert box.run_code("1").images == ()
