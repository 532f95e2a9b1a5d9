"""`memory.py SUBJECT`: the yardstick's data workloads with too little memory.

Run it with the `yardstick` folder on PYTHONPATH. Each workload runs without a limit and under
RDD_MEMORY=128MiB, beside the time that merely writing and reading its spilled bytes takes.

`memory.py SUBJECT CGROUP` instead runs sort, reduce and join at scale 10 with no settings, inside
a cgroup (its folder) whose memory limit you have set.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from runner import build, prime
from runner.catalog import DATA_WORKLOADS, INPUTS
from runner.measure import measure

THREADS = 2
REPEAT = 7
MIB = 2**20


@dataclass(frozen=True)
class Run:
    checksum: str
    seconds: float
    spilled: int
    peak_mib: float


def inputs(workload: str, data: Path) -> list[Path]:
    files = [file for stem in INPUTS[workload] for file in data.glob(f"{stem}.*")]
    return [file for file in files if file.suffix != ".parquet"]


def settle(files: list[Path]) -> None:
    build.call(sys.executable, prime.__file__, str(3 * 2**30), *files)


def run(command: list[str], workload: str, data: Path) -> Run:
    arguments = [*command, workload, str(data), str(THREADS)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = json.loads(process.stdout.read())
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    return Run(answer["checksum"], answer["seconds"], answer["spilled_bytes"], peak)


def write_and_read(size: int) -> float:
    """On as many threads as the subject has, and like its scratch files never synced."""

    def share(_: int) -> None:
        buffer = bytearray(MIB)
        with tempfile.TemporaryFile(buffering=0) as file:
            for _ in range(size // THREADS // MIB):
                file.write(buffer)
            file.seek(0)
            while file.readinto(buffer):
                pass

    settle([])
    start = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(share, range(THREADS)))
    return time.perf_counter() - start


def under_budget(subject: str) -> None:
    data = build.data(1, 1.0, DATA_WORKLOADS)
    print("| workload | unlimited s | 128 MiB s | spilled MiB | its I/O s | ratio | peak MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for workload in DATA_WORKLOADS:
        free, limited, io = [], [], []
        for _ in range(REPEAT):
            settle(inputs(workload, data))
            free.append(run([subject], workload, data))
            settle(inputs(workload, data))
            limited.append(run(["env", "RDD_MEMORY=128MiB", subject], workload, data))
            io.append(write_and_read(limited[-1].spilled))
        if len({each.checksum for each in free + limited}) > 1:
            sys.exit(f"FAILED: the checksums of {workload} differ")
        unlimited, seconds = (median(each.seconds for each in runs) for runs in (free, limited))
        print(
            f"| {workload} | {unlimited:.2f} | {seconds:.2f} | {limited[-1].spilled / MIB:.0f} "
            f"| {median(io):.2f} | {seconds / (unlimited + median(io)):.2f} "
            f"| {max(each.peak_mib for each in limited):.0f} |"
        )


def in_cgroup(subject: str, cgroup: str) -> None:
    workloads = ["sort", "reduce", "join"]
    data = build.data(1, 10.0, workloads)
    confined = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, subject]
    print("| workload | seconds | input MiB | spilled over input | peak MiB |")
    print("|---|--:|--:|--:|--:|")
    for workload in workloads:
        expected = measure(
            "handwritten", build.command("handwritten", data), workload, data, THREADS
        )
        found = run(confined, workload, data)
        if found.checksum != expected.checksum:
            sys.exit(f"FAILED: the checksum of {workload} differs from the handwritten peer's")
        size = sum(file.stat().st_size for file in inputs(workload, data))
        print(
            f"| {workload} | {found.seconds:.1f} | {size / MIB:.0f} "
            f"| {found.spilled / size:.2f} | {found.peak_mib:.0f} |"
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case [subject]:
            under_budget(subject)
        case [subject, cgroup]:
            in_cgroup(subject, cgroup)
        case _:
            sys.exit(__doc__)
