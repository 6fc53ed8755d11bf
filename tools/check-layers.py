"""Usage, from the project's root: check-layers.py TABLE BUILD FOLDER...

Fails if a source file in the FOLDERs includes a header, or its object in BUILD needs a symbol, from
a layer that TABLE does not let it use. mk/layers.txt describes the table."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".c", ".h", ".l", ".y", ".S"}

# For each layer, all the layers that it may use.
Layers = dict[str, set[str]]


def read_table(table: Path) -> Layers:
    layers: Layers = {}
    for number, line in enumerate(table.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, colon, used = line.partition(":")
        if not colon or name in layers:
            sys.exit(f"{table}:{number}: expected a new layer, a colon, and the layers it uses")
        for other in used.split():
            if other not in layers:
                sys.exit(f"{table}:{number}: {other} is not a layer above this line")
        layers[name] = {name}.union(*(layers[other] for other in used.split()))
    return layers


def layer_of(layers: Layers, path: Path) -> str | None:
    return next((str(name) for name in (path.with_suffix(""), *path.parents)
                 if str(name) in layers), None)


def includes(source: Path) -> Iterator[Path]:
    """The project's headers that a file includes, however it writes their names."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), flags=re.M):
        for header in (source.parent / name, Path(name)):
            if header.is_file():
                yield Path(os.path.relpath(header))
                break


def symbols(objects: list[Path], which: str) -> Iterator[tuple[Path, str]]:
    listing = subprocess.run(["nm", "--portability", "--print-file-name", "--extern-only", which,
                              *objects], stdout=subprocess.PIPE, text=True, check=True).stdout
    for line in listing.splitlines():
        name, _, fields = line.rpartition(": ")
        yield Path(name), fields.split()[0]


def faults(layers: Layers, build: Path, sources: list[Path]) -> Iterator[str]:
    def check(source: Path, target: Path, what: str) -> Iterator[str]:
        user, used = layer_of(layers, source), layer_of(layers, target)
        if user is not None and used not in layers[user]:
            yield f"{source}: {what}, but {user} may not use {used or target.parent}"

    for name in sorted(layers.keys() - {layer_of(layers, source) for source in sources}):
        yield f"{name}: this layer has no file"
    for source in sources:
        if layer_of(layers, source) is None:
            yield f"{source}: it is in no layer"
        for header in includes(source):
            yield from check(source, header, f"it includes {header}")

    # The eBPF programs are never linked with the rest.
    source_of = {build / source.with_suffix(".o"): source for source in sources
                 if source.suffix == ".c" and not source.name.endswith(".bpf.c")}
    defined_in: dict[str, Path] = {}
    for path, symbol in symbols(list(source_of), "--defined-only"):
        first = defined_in.setdefault(symbol, source_of[path])
        if first != source_of[path] and symbol != "main":
            yield f"{source_of[path]}: it defines {symbol}, and so does {first}"
    for path, symbol in symbols(list(source_of), "--undefined-only"):
        if symbol in defined_in:
            yield from check(source_of[path], defined_in[symbol],
                             f"it needs {symbol} from {defined_in[symbol]}")


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    table, build, *folders = map(Path, sys.argv[1:])
    sources = sorted(path for folder in folders for path in folder.rglob("*")
                     if path.suffix in SUFFIXES)
    found = list(faults(read_table(table), build, sources))
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
