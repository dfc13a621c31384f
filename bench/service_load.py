"""Loads the example service with 64 clients on loopback, and checks every answer."""

import contextlib
import http.client
import io
import socket
import statistics
import subprocess
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

CLIENTS = 64
BUDGET_BYTES = 1 << 30


class Load(NamedTuple):
    p99_ms: float
    requests: int
    peak_budget_bytes: int
    peak_resident_bytes: int


def ask(port: int, target: str, body: bytes | None = None) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("PUT" if body else "GET", target, body)
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status != 200:
        raise RuntimeError(f"the service answered {response.status}: {answer!r}")
    return answer


def stall(port: int, archive: bytes) -> socket.socket:
    """It uploads until the service stops reading, and never reads the answer."""
    client = socket.create_connection(("127.0.0.1", port))
    client.sendall(b"PUT /extract HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(archive))
    client.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        client.sendall(archive)
    return client


def measure(
    service: Path, small: bytes, files: dict[str, bytes], large: bytes, stalled: int, seconds: float
) -> Load:
    """All the clients but the stalled ones send the small archive again and again."""
    command = [str(service), "port=0", f"memory={BUDGET_BYTES}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        port = int(process.stdout.readline().split(":")[-1])
        expected = ask(port, "/extract", small)
        with tarfile.open(fileobj=io.BytesIO(expected)) as tar:
            found = {each.name: data.read() for each in tar if (data := tar.extractfile(each))}
        if found != files:
            raise RuntimeError("the tar has the wrong files")
        over = threading.Event()

        def client(_: int) -> list[float]:
            times = []
            while not over.is_set():
                start = time.perf_counter()
                answer = ask(port, "/extract", small)
                times.append(time.perf_counter() - start)
                if answer != expected:
                    raise RuntimeError("an answer is wrong")
            return times

        with ThreadPoolExecutor(CLIENTS) as pool:
            sockets = list(pool.map(lambda _: stall(port, large), range(stalled)))
            runs = pool.map(client, range(CLIENTS - stalled))
            peak, end = 0, time.monotonic() + seconds
            while time.monotonic() < end:
                metrics = dict(line.split() for line in ask(port, "/metrics").splitlines())
                peak = max(peak, int(metrics[b"gunrar_memory_bytes"]))
                time.sleep(0.05)
            over.set()
            times = [each for run in runs for each in run]
        status = Path(f"/proc/{process.pid}/status").read_text()
        for each in sockets:
            each.close()
        process.terminate()
    resident = int(status.split("VmHWM:")[1].split()[0]) * 1024
    return Load(1000 * statistics.quantiles(times, n=100)[-1], len(times), peak, resident)
