"""Programs that run inside a sandbox. They travel as the argument of `python3 -c`.

They import nothing of this package, and keep to Python 3.8, since an image may have no later one.
"""

import functools
from importlib import resources


@functools.cache
def source(name: str) -> str:
    return resources.files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8")
