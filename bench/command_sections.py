"""Whole processes, from start to exit: gunrar, 7-Zip and UnRAR."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from make_workloads import HELD_OUT, MAIN, PASSWORD, RAR29, VARIANTS
from processes import Command, output_of, run, side_by_side
from results import GUNRAR, ON_CPU, ON_GPU, PEERS, SEVEN_ZIP, UNRAR, Row
from testbed import Testbed

COPIES = 10
# A run this short is cheap to repeat and is mostly noise, so it is repeated until this is spent.
LEAST_SECONDS = 0.2
MOST_RUNS = 25


def backends(bed: Testbed) -> list[str]:
    return [GUNRAR, ON_CPU] if bed.gpu_error else [GUNRAR, ON_CPU, ON_GPU]


def command(bed: Testbed, program: str, action: str, threads: int = 0) -> Command:
    if program == SEVEN_ZIP:
        return [bed.peers / "7z", action, *([f"-mmt{threads}"] if threads else [])]
    switches = [f"-mt{threads}"] if threads else []
    if program == UNRAR:
        return [bed.peers / "unrar", action, *switches]
    backend = {GUNRAR: [], ON_CPU: ["--backend=cpu"], ON_GPU: ["--backend=gpu"]}[program]
    return [bed.gunrar, action, *backend, *switches]


def warmed_arguments(path: Path) -> Command:
    """How all three programs name a workload, which this reads into the page cache."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    for file in files:
        file.read_bytes()
    if path.name == "volumes":
        return files[:1]
    if path.stem == "encrypted":
        return [f"-p{PASSWORD}", path]
    return [path / "*.rar" if path.is_dir() else path]


def unpacked_size(bed: Testbed, arguments: Command) -> int:
    listing = output_of([bed.gunrar, "l", "--json", *arguments])
    return sum(json.loads(line).get("size", 0) for line in listing.splitlines())


def needs_run(bed: Testbed, row: Row) -> bool:
    done = len(row.seconds)
    wanted = bed.peer_runs if row.program in PEERS else bed.runs
    return not row.error and (
        done < wanted or (done < MOST_RUNS and sum(row.seconds) < LEAST_SECONDS)
    )


def add_run(bed: Testbed, row: Row, line: Command) -> None:
    outcome = run(line, bed.timeout, capture=False)
    row.seconds.append(outcome.seconds)
    row.error = outcome.error


def time_tests(
    bed: Testbed, path: Path, programs: Sequence[str], prefix: Command = (), threads: int = 0
) -> list[Row]:
    arguments = warmed_arguments(path)
    size = unpacked_size(bed, arguments)
    rows = [Row(path.stem, program, size) for program in programs]
    # The programs take turns, so that a busy spell does not fall on one of them alone.
    while waiting := [row for row in rows if needs_run(bed, row)]:
        for row in waiting:
            add_run(bed, row, [*prefix, *command(bed, row.program, "t", threads), *arguments])
    return rows


def against_peers(bed: Testbed, names: Iterable[str]) -> Iterator[Row]:
    for name in names:
        yield from time_tests(bed, bed.workloads.path(name), [*backends(bed), SEVEN_ZIP, UNRAR])


def test(bed: Testbed) -> Iterator[Row]:
    return against_peers(bed, MAIN)


def rar29(bed: Testbed) -> Iterator[Row]:
    return against_peers(bed, RAR29)


def variants(bed: Testbed) -> Iterator[Row]:
    return against_peers(bed, VARIANTS)


def held_out(bed: Testbed) -> Iterator[Row]:
    return against_peers(bed, HELD_OUT)


def extract(bed: Testbed) -> Iterator[Row]:
    kind = output_of(["stat", "--file-system", "--format=%T", bed.tmpfs]).strip()
    if kind != "tmpfs":
        raise RuntimeError(f"{bed.tmpfs} is on {kind}: name a tmpfs with --tmpfs")
    for name in MAIN:
        arguments = warmed_arguments(bed.workloads.path(name))
        size = unpacked_size(bed, arguments)
        ours, reference, other = (Row(name, each, size) for each in (GUNRAR, SEVEN_ZIP, UNRAR))
        with tempfile.TemporaryDirectory(dir=bed.tmpfs) as scratch:
            for row in (other, reference, ours):
                out = Path(scratch, row.program)
                destination = f"-o{out}" if row is reference else f"{out}/"
                while needs_run(bed, row):
                    if out.exists():
                        shutil.rmtree(out)
                    add_run(bed, row, [*command(bed, row.program, "x"), *arguments, destination])
                if row is other:
                    shutil.rmtree(out, ignore_errors=True)
            trees = [Path(scratch, GUNRAR), Path(scratch, SEVEN_ZIP)]
            if not ours.error and run(["diff", "-rq", *trees], bed.timeout).error:
                ours.error = "the files differ from 7-Zip's"
        yield from (ours, reference, other)


def large(bed: Testbed) -> Iterator[Row]:
    for name in bed.large:
        with tempfile.TemporaryDirectory(dir=bed.workloads.folder) as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            for index in range(COPIES):
                os.link(bed.workloads.path(name), folder / f"copy{index}.rar")
            yield from time_tests(bed, folder, [*backends(bed), SEVEN_ZIP])


def on_cores(bed: Testbed, count: int, names: Sequence[str] = MAIN) -> Iterator[Row]:
    def measure(name: str, prefix: Command) -> list[Row]:
        return time_tests(bed, bed.workloads.path(name), [ON_CPU, SEVEN_ZIP, UNRAR], prefix, count)

    return side_by_side(names, count, measure)


def two_cores(bed: Testbed) -> Iterator[Row]:
    return on_cores(bed, 2)


def one_thread(bed: Testbed) -> Iterator[Row]:
    return on_cores(bed, 1)


def rar29_two_cores(bed: Testbed) -> Iterator[Row]:
    return on_cores(bed, 2, RAR29)


def rar29_one_thread(bed: Testbed) -> Iterator[Row]:
    return on_cores(bed, 1, RAR29)


def looks_for_cuda(bed: Testbed, program: str, archive: Path) -> bool:
    """CUDA starts by loading the driver's library, which the dynamic linker can log."""
    outcome = run(["env", "LD_DEBUG=libs", *command(bed, program, "t"), archive], bed.timeout)
    return "libcuda.so" in outcome.stderr


def tiny(bed: Testbed) -> Iterator[Row]:
    archive = bed.workloads.path("text-10k")
    rows = time_tests(bed, archive, [GUNRAR, SEVEN_ZIP, UNRAR])
    # The log's silence means something only if it does show a forced start.
    if looks_for_cuda(bed, ON_GPU, archive):
        started = looks_for_cuda(bed, GUNRAR, archive)
        rows[0].details["cuda"] = "started" if started else "not started"
    yield from rows


def ladder(bed: Testbed) -> Iterator[Row]:
    for name in bed.workloads.ladder:
        yield from time_tests(bed, bed.workloads.path(name), backends(bed))
