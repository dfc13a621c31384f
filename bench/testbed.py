"""The programs, workloads and machine that a comparison runs on."""

import os
import platform
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from make_workloads import Workloads
from processes import output_of, physical_cores, run

SAMPLE = Path(__file__).resolve().parent.parent / "testdata" / "sample.rar"


def first_match(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else "unknown"


@dataclass
class Testbed:
    binaries: Path
    peers: Path
    workloads: Workloads
    tmpfs: Path
    nvcomp: Path | None
    runs: int
    peer_runs: int
    timeout: float

    @property
    def gunrar(self) -> Path:
        return self.binaries / "gunrar"

    @cached_property
    def gpu_error(self) -> str:
        """Why gunrar cannot decode on a GPU here; empty if it can."""
        return run([self.gunrar, "t", "--backend=gpu", SAMPLE], self.timeout).error

    @cached_property
    def machine(self) -> str:
        cpu = first_match(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        threads = len(os.sched_getaffinity(0))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        return (
            f"{self._gpu_name()}; {cpu}, {threads} threads on {len(physical_cores())} cores, "
            f"{memory:.0f} GiB; Linux {platform.release()}"
        )

    @cached_property
    def description(self) -> str:
        seven_zip = first_match(r"7-Zip\D*(?:\[\d+\] )?(\d+\.\d+)", output_of([self.peers / "7z"]))
        unrar = first_match(r"UNRAR (\S+)", run([self.peers / "unrar"], self.timeout).stdout)
        gunrar = first_match(r"(gunrar \S+)", output_of([self.gunrar, "--version"]))
        return f"{self.machine}; {gunrar}, 7-Zip {seven_zip}, UnRAR {unrar}"

    def _gpu_name(self) -> str:
        if self.gpu_error:
            return "No usable GPU"
        if not shutil.which("nvidia-smi"):
            return "Unnamed GPU"
        query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return run(query, self.timeout).stdout.strip().replace(", ", ", driver ")
