"""What every suite gets, such as `--sample`, which makes it short enough for a slow machine."""

import collections
import os

import pytest

# The tests get root through sudo, and Ambit must not take that for a launch by sudo's caller.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, metavar="N", help=(
        "run one case of every Nth test function in each file, and of the first one there that has "
        "each set of `needs`"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    step = config.getoption("sample")
    if step is None:
        return
    files = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in items:
        files[item.path][item.originalname].append(item)
    chosen = set()
    for functions in files.values():
        seen = set()
        for position, cases in enumerate(functions.values()):
            # Neighbours take different cases, so that every launch mode gets its turn.
            turn = position // step % len(cases)
            if position % step == 0:
                chosen.add(cases[turn])
            for case in cases[turn:] + cases[:turn]:
                needs = frozenset(name for mark in case.iter_markers("needs") for name in mark.args)
                if needs and needs not in seen:
                    seen.add(needs)
                    chosen.add(case)
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]
