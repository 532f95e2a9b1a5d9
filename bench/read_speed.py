"""`read_speed.py EXAMPLE FLIGHTS.parquet`: runs the example `read_speed`, then DuckDB on its files.

Run it with the packages of `yardstick/requirements.txt`, and `yardstick/duckdb` on PYTHONPATH.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from connection import connect

THREADS = 2
RUNS = 21
WEIGHT = "sum(delay + distance + strlen(origin) + strlen(destination))"


def best_time(reader: str, path: Path, expected: int) -> float:
    times = []
    for _ in range(RUNS):
        # A new connection has no file in its cache.
        with connect(THREADS) as connection:
            start = time.perf_counter()
            found = connection.execute(f"SELECT {WEIGHT} FROM {reader}(?)", [str(path)]).fetchall()
            times.append(time.perf_counter() - start)
        if found != [(expected,)]:
            sys.exit(f"FAILED: DuckDB's {reader} gave {found}, and the example {expected}")
    return min(times)


def main(example: str, flights: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = subprocess.check_output([example, flights, folder], text=True)
        header, *rows = (line.rsplit("\t", 1) for line in table.splitlines())
        sources = [
            ("read_csv", Path(folder, "csv/part-00000.csv")),
            ("read_ndjson", Path(folder, "json/part-00000.jsonl")),
            ("read_parquet", Path(flights)),
        ]
        print(f"{header[0]}\tDuckDB (s)")
        for (row, answer), (reader, path) in zip(rows, sources, strict=True):
            print(f"{row}\t{best_time(reader, path, int(answer)):.3f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [example, flights]:
            main(example, flights)
        case _:
            sys.exit(__doc__)
