"""The files that the benchmark archives hold, made from what is already on the machine."""

import functools
import multiprocessing
import os
import random
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOTS = ["/opt", "/usr/include", "/usr/local", "/usr/lib", sys.base_prefix]
SOURCE_SUFFIXES = (".py", ".h", ".hpp", ".cuh", ".c", ".cpp", ".js")
# Host code only: CUDA libraries are mostly compressed already.
LIBRARY_PREFIXES = ("libtorch_cpu.so", "libLLVM", "libclang-cpp")


@functools.cache
def installed_files() -> list[Path]:
    """Source files and large libraries, in a fixed order."""
    found: dict[Path, None] = {}
    for root in ROOTS:
        for folder, folders, names in os.walk(root):
            folders.sort()
            for name in sorted(names):
                if name.endswith(SOURCE_SUFFIXES) or name.startswith(LIBRARY_PREFIXES):
                    path = Path(folder, name)
                    if not path.is_symlink() and path.is_file():
                        found[path] = None
    return list(found)


def sources(limit: int) -> list[Path]:
    chosen, total = [], 0
    for path in installed_files():
        if total >= limit:
            break
        if path.suffix in SOURCE_SUFFIXES and (size := path.stat().st_size) < 1 << 20:
            chosen.append(path)
            total += size
    return chosen


def write_source_list(destination: Path, limit: int) -> None:
    destination.write_text("".join(f"{path}\n" for path in sources(limit)))


def write_text(destination: Path, limit: int) -> None:
    with tarfile.open(destination, "w", format=tarfile.GNU_FORMAT) as tar:
        for path in sources(limit):
            tar.add(path)


def write_binary(destination: Path, limit: int) -> None:
    libraries = [path for path in installed_files() if path.name.startswith(LIBRARY_PREFIXES)]
    if not libraries:
        raise FileNotFoundError("the binary workload needs PyTorch, LLVM or Clang installed")
    with max(libraries, key=lambda path: path.stat().st_size).open("rb") as library:
        destination.write_bytes(library.read(limit))


def write_table(destination: Path, limit: int) -> None:
    rng = random.Random(1)
    cities = [
        "".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(4, 11))).title()
        for _ in range(4000)
    ]
    states = ("paid", "paid", "open", "void")
    with destination.open("w") as out:
        first_row = 0
        while out.tell() < limit:
            lines = []
            for row, city in enumerate(rng.choices(cities, k=50_000), first_row):
                bits = rng.getrandbits(32)
                time, price = 1_700_000_000 + row // 7, bits % 99_999 / 100
                lines.append(f"{row},{time},{city},{price},{states[bits >> 30]}\n")
            out.write("".join(lines))
            first_row += len(lines)


def write_photo(path: Path) -> int:
    """One of scikit-image's sample photographs, in a size, angle and quality of its own."""
    import skimage.data
    from PIL import Image

    rng = random.Random(path.name)
    sample = getattr(skimage.data, rng.choice(("astronaut", "chelsea", "coffee", "rocket")))
    size = rng.randrange(700, 1400), rng.randrange(600, 1100)
    picture = Image.fromarray(sample()).resize(size).rotate(rng.randrange(-20, 20))
    picture.save(path, quality=rng.randrange(85, 98))
    return path.stat().st_size


def write_photos(destination: Path, limit: int) -> None:
    destination.mkdir()
    sizes: list[int] = []
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        while sum(sizes) < limit:
            paths = [destination / f"{len(sizes) + index:06}.jpg" for index in range(64)]
            sizes += pool.map(write_photo, paths)


def write_random(destination: Path, size: int, times: int = 1) -> None:
    rng = random.Random(2)
    piece = 1 << 20
    pieces = [rng.randbytes(min(piece, size - at)) for at in range(0, size, piece)]
    with destination.open("wb") as out:
        out.writelines(pieces * times)
