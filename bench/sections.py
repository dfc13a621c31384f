"""The parts of the comparison, in the order in which they run: the most telling first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import command_sections as commands
import library_sections as libraries
from make_workloads import HELD_OUT, MAIN, RAR29, RAR29_HELD_OUT, VARIANTS
from results import Row
from testbed import Testbed

WARM = (
    "Warm context, checksums on, mean over the iterations. `device`: archive and output in GPU "
    "memory. `host`: the GPU, from host memory to pinned host memory. `cpu`: the CPU backend."
)
PROCESS = (
    "Whole process, warm page cache. Median of {runs} for gunrar and of {peer_runs} for a peer; "
    "short runs are repeated more."
)
PINNED = " Workloads run side by side, each pinned to cores of its own."


@dataclass
class Plan:
    title: str
    method: str
    measure: Callable[[Testbed], Iterator[Row]]
    workloads: Callable[[Testbed], Iterable[str]] = lambda _: MAIN
    needs_gpu: bool = False


PLANS = {
    "library": Plan("Library", WARM, libraries.library),
    "extract": Plan(
        "`x` to tmpfs",
        PROCESS + " Default flags; gunrar's files are compared with 7-Zip's.",
        commands.extract,
    ),
    "test": Plan("`t` on all cores", PROCESS, commands.test),
    "rar29-library": Plan(
        "Library, RAR 2.9",
        "Warm context, checksums on, mean over the iterations. `path`: the GPU, from a file in the "
        "page cache to GPU memory, with opening. `host` and `cpu` are as above.",
        libraries.rar29,
        lambda _: (*RAR29, *RAR29_HELD_OUT),
    ),
    "rar29": Plan("`t` on all cores, RAR 2.9", PROCESS, commands.rar29, lambda _: RAR29),
    "tiny": Plan("`t` on a 10 KB archive", PROCESS, commands.tiny, lambda _: ["text-10k"]),
    "nvcomp": Plan(
        "nvCOMP Deflate",
        "The same content in 64 KiB chunks from zlib level 6, in GPU memory, no checksums. Median.",
        libraries.nvcomp,
        lambda _: [],
        needs_gpu=True,
    ),
    "large": Plan("`t` on ten copies in one call", PROCESS, commands.large, lambda bed: bed.large),
    "batch": Plan(
        "Library, many archives of 200 KB",
        "Warm context, one job for each archive, in ordinary host memory.",
        libraries.batch,
        lambda _: ["batch"],
    ),
    "latency": Plan(
        "Library, a small job beside others",
        "Warm context. The time is the 99th percentile over two seconds of small jobs, one every "
        "3 ms. The large jobs are `text`; the slow reader takes 200 MB/s of it. On two threads the "
        "backend is the CPU, and otherwise `auto`.",
        libraries.latency,
        lambda _: ["text", "text-1m", "text-200k"],
    ),
    "copy": Plan(
        "Concatenation copy",
        "In GPU memory. `gather` is gunrar's; `misaligned_S_D` gives the source's and the "
        "destination's offset; `mixed` has runs of 1 B to 64 KB.",
        libraries.copy,
        lambda _: [],
        needs_gpu=True,
    ),
    "two-cores": Plan("`t` on two cores", PROCESS + PINNED, commands.two_cores),
    "one-thread": Plan("`t` on one thread", PROCESS + PINNED, commands.one_thread),
    "rar29-two-cores": Plan(
        "`t` on two cores, RAR 2.9", PROCESS + PINNED, commands.rar29_two_cores, lambda _: RAR29
    ),
    "rar29-one-thread": Plan(
        "`t` on one thread, RAR 2.9", PROCESS + PINNED, commands.rar29_one_thread, lambda _: RAR29
    ),
    "ladder": Plan(
        "`t` by size and backend",
        PROCESS,
        commands.ladder,
        lambda bed: bed.workloads.ladder,
        needs_gpu=True,
    ),
    "variants": Plan("`t` on variants", PROCESS, commands.variants, lambda _: VARIANTS),
    "held-out": Plan("`t` on held-out archives", PROCESS, commands.held_out, lambda _: HELD_OUT),
    "held-out-library": Plan(
        "Library, held-out archives", WARM, libraries.held_out, lambda _: HELD_OUT
    ),
    "libarchive": Plan(
        "libarchive",
        "From memory to memory on one thread. The time limit includes preparation." + PINNED,
        libraries.libarchive,
    ),
    "variants-library": Plan("Library, variants", WARM, libraries.variants, lambda _: VARIANTS),
    "ladder-library": Plan(
        "Library by size and backend",
        WARM,
        libraries.ladder,
        lambda bed: bed.workloads.ladder,
        needs_gpu=True,
    ),
}


def reason_to_leave_out(name: str, bed: Testbed) -> str:
    if PLANS[name].needs_gpu and bed.gpu_error:
        return "no usable GPU"
    if name == "nvcomp" and not bed.nvcomp and not (bed.binaries / "nvcomp-deflate").exists():
        return "nvCOMP is not installed: see --nvcomp"
    return ""
