#!/usr/bin/env python3
"""Builds the benchmark archives from files already on the machine, keeping those that exist.

main      text (a tar of source files), binary (a shared library), table (generated CSV),
          small (the same sources, one member each), solid (the same, solid)
rar29     text4, binary4, small4 and solid4, which are those of main in RAR 2.9's format, and
          photos4 (JPEG files; needs Pillow and scikit-image)
field     photos, locked (text, encrypted with its headers), blake2 (small, with BLAKE2sp), media
          (random bytes, stored in 50 MB volumes) and media-locked (the same, encrypted)
fifteen   main, rar29 and field
held-out  level1, level5 and dictionary-1g from the first half of text, and level1-4, level5-4 and
          dictionary-64k-4 likewise in RAR 2.9
huge      text-x20, text4-x20, media-x20 and media-locked-x20, which are twenty times as large
ladder    text-10k and larger cuts of text, then text-x3, text-x10 and text-x20
batch     a folder of archives that unpack to 200 KB each: 2,000 of them at --mb 400
"""

import argparse
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import workload_contents as contents
from repeat_members import repeat_members

MEGABYTE = 10**6
PASSWORD = "benchmark"
BATCH_ITEM_BYTES = 200_000

SINGLE_FILES = ("text", "binary", "table")
MAIN = (*SINGLE_FILES, "small", "solid")
STORED = ("media", "media-locked")
FIELD = ("photos", "locked", "blake2", *STORED)
HELD_OUT = {"level1": "-m1", "level5": "-m5", "dictionary-1g": "-md1g"}
RAR29_TWINS = {f"{name}4": name for name in ("text", "binary", "small", "solid")}
RAR29 = (*RAR29_TWINS, "photos4")
FIFTEEN = (*MAIN, *RAR29, *FIELD)
RAR29_HELD_OUT = {"level1-4": "-m1", "level5-4": "-m5", "dictionary-64k-4": "-md64k"}
CUTS = {"text-10k": 10_000, "text-100k": 100_000} | {
    f"text-{size}m": size * MEGABYTE for size in (1, 10, 100)
}
LATENCY_CUT = {"text-200k": 200_000}
REPEATS = ("text-x3", "text-x10", "text-x20")
HUGE_STORED = tuple(f"{name}-x20" for name in STORED)
HUGE = ("text-x20", "text4-x20", *HUGE_STORED)
CONTENT_WRITERS: dict[str, Callable[[Path, int], None]] = {
    "text.dat": contents.write_text,
    "binary.dat": contents.write_binary,
    "table.dat": contents.write_table,
    "sources.lst": contents.write_source_list,
    "photos": contents.write_photos,
    "media.dat": contents.write_random,
    "media-x20.dat": lambda destination, size: contents.write_random(destination, size, 20),
}


class Workloads:
    """A folder of workloads of one size."""

    def __init__(self, folder: Path, megabytes: int, rar: str | Path, rar6: str | Path) -> None:
        self.folder, self.size = folder.resolve(), megabytes * MEGABYTE
        self.rar, self.rar6 = rar, rar6
        self.ladder = (*(name for name in CUTS if CUTS[name] < self.size), "text", *REPEATS)
        self._locks: dict[str, threading.Lock] = {}
        self._search_lock = threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        stamp = folder / "megabytes"
        if not stamp.exists():
            stamp.write_text(str(megabytes))
        if int(stamp.read_text()) != megabytes:
            raise ValueError(f"{folder} holds workloads of {stamp.read_text()} MB: use another")

    def path(self, name: str) -> Path:
        """An archive, a set's first volume, the batch's folder, or the gzip of a single file."""
        place = self._place(name)
        return min(place.iterdir()) if name.startswith(STORED) else place

    def _place(self, name: str) -> Path:
        is_archive = name != "batch" and not name.startswith(STORED) and not name.endswith(".gz")
        return self.folder / (f"{name}.rar" if is_archive else name)

    def make(self, names: Iterable[str]) -> None:
        wanted = set(names)
        with ThreadPoolExecutor(max(1, len(wanted))) as pool:
            list(pool.map(self._archive, wanted))

    def content(self, name: str) -> Path:
        def write(destination: Path) -> None:
            if name == "table.dat":
                # Pure Python, which would hold up the other threads.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    pool.submit(contents.write_table, destination, self.size).result()
                return
            with self._search_lock:
                contents.installed_files()
            CONTENT_WRITERS[name](destination, self.size)

        return self._once(self.folder / name, write)

    def _once(self, path: Path, write: Callable[[Path], None]) -> Path:
        """Only a finished file gets its name, so that an interrupted run can be resumed."""
        with self._locks.setdefault(path.name, threading.Lock()):
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=self.folder, prefix="partial-") as scratch:
                    write(Path(scratch, path.name))
                    Path(scratch, path.name).rename(path)
        return path

    def _archive(self, name: str) -> Path:
        return self._once(self._place(name), lambda path: self._write(name, path))

    def _write(self, name: str, path: Path) -> None:
        name = RAR29_TWINS.get(name, name)
        if name in SINGLE_FILES:
            self._run_rar(path, ["-ep"], [self.content(f"{name}.dat")])
        elif name in ("small", "solid"):
            switch = "-s" if name == "solid" else "-s-"
            self._run_rar(path, [switch], [f"@{self.content('sources.lst')}"])
        elif name == "blake2":
            self._run_rar(path, ["-htb"], [f"@{self.content('sources.lst')}"])
        elif name == "locked":
            self._run_rar(path, ["-ep", f"-hp{PASSWORD}"], [self.content("text.dat")])
        elif name.startswith(STORED):
            path.mkdir()
            switches = ["-ep", "-m0", "-v50m", *([f"-hp{PASSWORD}"] if "locked" in name else [])]
            member = self.content(f"{name.replace('-locked', '')}.dat")
            self._run_rar(path / "media.rar", switches, [member])
        elif name.endswith(".gz"):
            with path.open("wb") as packed:
                member = self.content(name.replace(".gz", ".dat"))
                subprocess.run(["gzip", "-6", "--stdout", member], stdout=packed, check=True)
        elif name in ("photos", "photos4"):
            self._run_rar(path, ["-ep1"], [self.content("photos")])
        elif name in (settings := HELD_OUT | RAR29_HELD_OUT):
            # RAR shrinks the dictionary to fit a file, but cannot for standard input.
            self._run_rar(path, [settings[name], "-sitext.dat"], [], self._text(self.size // 2))
        elif name in (cuts := CUTS | LATENCY_CUT):
            self._pack(path, self._text(cuts[name]))
        elif name in (*REPEATS, *HUGE):
            original, times = name.split("-x")
            repeat_members(self._archive(original), path, int(times))
        elif name == "batch":
            self._write_batch(path)
        else:
            raise ValueError(f"there is no workload {name}")

    def _write_batch(self, folder: Path) -> None:
        def write_item(index: int) -> None:
            item = self._text(BATCH_ITEM_BYTES, index * BATCH_ITEM_BYTES)
            self._pack(folder / f"{index:05}.rar", item, "-mt1")

        folder.mkdir()
        available = min(self.size, self.content("text.dat").stat().st_size)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(write_item, range(available // BATCH_ITEM_BYTES)))

    def _text(self, size: int, start: int = 0) -> bytes:
        with self.content("text.dat").open("rb") as text:
            text.seek(start)
            return text.read(size)

    def _pack(self, archive: Path, data: bytes, *switches: str) -> None:
        member = archive.with_suffix(".dat")
        member.write_bytes(data)
        self._run_rar(archive, ["-ep", *switches], [member])
        member.unlink()

    def _run_rar(
        self, archive: Path, switches: list[str], inputs: Sequence[str | Path], stdin: bytes = b""
    ) -> None:
        # RAR 7 cannot write the older format.
        is_rar29 = archive.stem in (*RAR29, *RAR29_HELD_OUT)
        start = [self.rar6, "a", "-ma4"] if is_rar29 else [self.rar, "a"]
        command = [*start, "-cfg-", "-idq", "-m3", *switches, archive, *inputs]
        subprocess.run(command, input=stdin, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mb", type=int, default=400, help="the size of a main workload")
    parser.add_argument("--rar", default="rar", help="the RAR 7 archiver")
    parser.add_argument("--rar6", default="rar6", help="the RAR 6 archiver, for RAR 2.9's format")
    parser.add_argument("--only", default="main", help="workloads or groups, with commas; or all")
    arguments = parser.parse_args()
    try:
        workloads = Workloads(arguments.folder, arguments.mb, arguments.rar, arguments.rar6)
        groups: dict[str, Iterable[str]] = {
            "main": MAIN,
            "rar29": RAR29,
            "field": FIELD,
            "fifteen": FIFTEEN,
            "held-out": (*HELD_OUT, *RAR29_HELD_OUT),
            "huge": HUGE,
            "ladder": workloads.ladder,
        }
        groups["all"] = ["batch", *LATENCY_CUT, *itertools.chain(*groups.values())]
        words = arguments.only.split(",")
        workloads.make(name for word in words for name in groups.get(word, [word]))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"make_workloads.py: {error}")


if __name__ == "__main__":
    main()
