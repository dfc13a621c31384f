"""The rows of the first release's benchmarks, as trials that any build of gunrar can run."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from library_sections import COPY_SECONDS, LADDER_SECONDS, benchmark, parse_rows
from make_workloads import HELD_OUT, MAIN, PASSWORD
from processes import Command, output_of, pinned_to, run

TIMEOUT = 120
CUTS = [f"text-{size}" for size in ("10k", "100k", "1m", "3m", "10m", "30m", "100m")]
REPEATS = ["text-x3", "text-x10"]
# gunrar-bench takes neither a password nor a set of volumes, so only the command has those two.
VARIANTS = ["blake2", "zeros", "random", "random-solid"]
ARCHIVES = (*CUTS, *MAIN, *HELD_OUT, *VARIANTS, *REPEATS)
COPY_OFFSETS = ("1_0", "7_0", "12_3", "0_1", "13_16", "2_21")
COPY_LAYOUTS = ["aligned", "mixed", *(f"misaligned_{offsets}" for offsets in COPY_OFFSETS)]


@dataclass
class Trial:
    """One process. It times several rows where they can share its preparation."""

    rows: list[str]
    # Takes the folder of a build and some of the rows, and gives their times in seconds.
    measure: Callable[[Path, Sequence[str]], dict[str, float]]


def command(row: str, words: Command, prefix: Command = (), out: Path | None = None) -> Trial:
    def measure(build: Path, _: Sequence[str]) -> dict[str, float]:
        outcome = run([*prefix, build / "gunrar", *words], TIMEOUT, capture=False)
        if out:
            shutil.rmtree(out, ignore_errors=True)
        if outcome.error:
            raise RuntimeError(f"{row}, from {build}: {outcome.error}")
        return {row: outcome.seconds}

    return Trial([row], measure)


def library(rows: list[str], paths: Sequence[Path], least_seconds: float) -> Trial:
    def measure(build: Path, wanted: Sequence[str]) -> dict[str, float]:
        line = benchmark(build, f"^({'|'.join(wanted)})/", least_seconds)
        report = parse_rows(output_of([*line, "--benchmark_repetitions=3", *paths], TIMEOUT))
        found = {frozenset((row.workload, row.program)): row for row in report}
        times = {}
        for name in wanted:
            row = found.get(frozenset(name.split("/")[-2:]))
            if row is None or row.median is None:
                raise RuntimeError(f"{name}, from {build}: {row.error if row else 'did not run'}")
            times[name] = row.median
        return times

    return Trial(rows, measure)


def command_trials(work: Path, out: Path, has_gpu: bool) -> Iterator[Trial]:
    archives: dict[str, Command] = {name: [work / f"{name}.rar"] for name in ARCHIVES}
    archives["encrypted"] = [f"-p{PASSWORD}", work / "encrypted.rar"]
    archives["volumes"] = [min((work / "volumes").iterdir())]
    copies = work / "ten-copies"
    if not copies.exists():
        copies.mkdir()
        for index in range(10):
            os.link(work / "text.rar", copies / f"{index}.rar")
    archives[copies.name] = [copies / "*.rar"]
    for name, words in archives.items():
        for backend in ("auto", "cpu", "gpu") if has_gpu else ("auto", "cpu"):
            yield command(f"t {backend} {name}", ["t", f"--backend={backend}", *words])
    cpus = sorted(os.sched_getaffinity(0))
    for name in MAIN:
        yield command(f"x {name}", ["x", *archives[name], f"{out}/"], out=out)
        for count in (1, 2):
            words = ["t", "--backend=cpu", f"-mt{count}", *archives[name]]
            yield command(f"t -mt{count} {name}", words, pinned_to(cpus[:count]))


def library_trials(work: Path, has_gpu: bool) -> Iterator[Trial]:
    def usable(*ways: str) -> Sequence[str]:
        return ways if has_gpu else ["cpu"]

    yield library([f"batch/{way}" for way in usable("gpu", "auto", "cpu")], [work / "batch"], 0.1)
    for name in ARCHIVES:
        ways = ["host", "cpu"]
        ways += ["device"] if name in (*MAIN, *HELD_OUT) else []
        ways += ["auto"] if name in (*CUTS, "text", *VARIANTS, *REPEATS) else []
        rows = [f"{way}/{name}" for way in usable(*ways)]
        yield library(rows, [work / f"{name}.rar"], LADDER_SECONDS)
    if has_gpu:
        yield library([f"copy/{layout}/gather" for layout in COPY_LAYOUTS], [], COPY_SECONDS)
