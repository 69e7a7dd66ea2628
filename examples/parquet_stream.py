"""Fits a Parquet file of any size by batches: parquet_stream.py [FILE TARGET COLUMN...]

Without arguments it first writes a file to try it on.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from tqdm import tqdm

import gramfit as gf


def batches(path: Path, target: str, columns: list[str]) -> Iterator[tuple[pa.Table, pa.Array]]:
    with parquet.ParquetFile(path) as file, tqdm(total=file.metadata.num_rows, unit=" rows") as bar:
        for batch in file.iter_batches(100_000, columns=[*columns, target]):
            yield batch.select(columns), batch[target]
            bar.update(batch.num_rows)


def write_trips(path: Path) -> None:
    rng = np.random.default_rng(0)
    km, minutes = rng.gamma(2, 3, 2_000_000), rng.gamma(3, 6, 2_000_000)
    fare = 3 + 1.5 * km + 0.4 * minutes + rng.normal(size=len(km))
    parquet.write_table(pa.table({"km": km, "minutes": minutes, "fare": fare}), path)


with tempfile.TemporaryDirectory() as folder:
    path, target, *columns = sys.argv[1:] or [f"{folder}/trips.parquet", "fare", "km", "minutes"]
    if not sys.argv[1:]:
        write_trips(Path(path))
    print(gf.fit_stream(batches(Path(path), target, columns), missing="drop").summary())
