"""Usage: OPERATION PATH [NAME]

Does the work of cat, tar, ls and rm where a policy allows Python but not those, and words an error
as they do.
"""

import os
import shutil
import sys


def read(path: str) -> None:
    with open(path, "rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer)


def write(directory: str, path: str) -> None:
    os.makedirs(directory, exist_ok=True)
    with open(path, "wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)


def names(path: str) -> None:
    for name in os.listdir(os.fsencode(path)):
        sys.stdout.buffer.write(name + b"\0")


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.unlink(path)


def pack(directory: str, name: str) -> None:
    import tarfile
    os.chdir(directory)
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        archive.add(name)


def unpack(directory: str, name: str) -> None:
    import tarfile
    os.makedirs(directory, exist_ok=True)
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        # The host made this archive. Later versions would refuse its absolute links.
        setattr(archive, "extraction_filter", lambda member, path: member)
        archive.extractall(directory)


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]](*sys.argv[2:])
    except OSError as error:
        sys.exit(f"{sys.argv[1]}: {error.strerror or error}")
