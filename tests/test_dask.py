import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import gramfit as gf
import gramfit.dask
from samples import assert_same_fit


def test_arrays_chunked_anyhow(data, rng):
    (X, y), weights = data, rng.random(200)
    lazy = da.from_array(X, ((1, 0, 7, *[12] * 16), 2)), da.from_array(y, 33)
    fit = gramfit.dask.fit(*lazy, weights=da.from_array(weights, 200), intercept=False)
    assert_same_fit(fit, gf.fit(X, y, weights=weights, intercept=False))


def test_chunks_of_unknown_size(data):
    X, y = (da.from_array(array, 30) for array in data)
    kept = data[1] > 0
    assert_same_fit(gramfit.dask.fit(X[y > 0], y[y > 0]), gf.fit(data[0][kept], data[1][kept]))


def test_frames_with_empty_partitions_are_read_once(data):
    frame, reads = pd.DataFrame(data[0], columns=list("abc")).assign(y=data[1]), []

    def read(start):
        reads.append(start)
        return frame.iloc[start : start + 20]

    lazy = dd.from_delayed(
        [dask.delayed(read)(start) for start in range(0, 260, 20)], meta=frame[:0]
    )
    lazy = lazy[lazy.a > 0]
    fit, kept = gramfit.dask.fit(lazy[["c", "a"]], lazy.y), frame[frame.a > 0]
    assert fit.names == ("intercept", "c", "a")
    assert_same_fit(fit, gf.fit(kept[["c", "a"]], kept.y))
    assert sorted(reads) == list(range(0, 260, 20))


@pytest.mark.parametrize("step", ["merge", "sort", "shuffle"])
def test_rows_stay_together_after_a_shuffle(step, data):
    frame = pd.DataFrame(data[0], columns=list("abc")).assign(y=data[1], k=np.arange(200) % 7)
    lazy = dd.from_pandas(frame, npartitions=5)
    other = dd.from_pandas(pd.DataFrame({"k": range(7)}), npartitions=2)
    lazy = {
        "merge": lambda: lazy.merge(other, on="k"),
        "sort": lambda: lazy.sort_values("k").reset_index(drop=True),
        "shuffle": lambda: lazy.shuffle("k"),
    }[step]()
    for _ in range(4):
        fit = gramfit.dask.fit(lazy[["a", "b", "c"]], 2 * lazy.y, weights=lazy.k + 1)
        assert_same_fit(fit, gf.fit(data[0], 2 * data[1], weights=frame.k + 1))
    with pytest.raises(TypeError, match="all as Dask frames"):
        gramfit.dask.fit(lazy[["a"]], lazy.y.values)


def test_errors_name_the_partition(data):
    X, y = data
    X[57, 2] = np.nan
    with pytest.raises(ValueError, match=r"in partition 1, X has NaN .* row 7, column 2"):
        gramfit.dask.fit(da.from_array(X, 50), da.from_array(y, 50))
    with pytest.raises(ValueError, match="200 rows but y has 199"):
        gramfit.dask.fit(da.from_array(X, 50), da.from_array(y[1:], 50))


def test_a_cluster_gives_the_same_answer_even_if_a_worker_dies(rng, tmp_path):
    X, y = (
        da.from_array(a, (500, -1)[: a.ndim])
        for a in (rng.normal(size=(20_000, 3)), rng.normal(size=20_000))
    )
    expected, marker = gramfit.dask.fit(X, y), tmp_path / "killed"

    def die_once(block, block_id):
        if block_id[0] == 20 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        assert_array_equal(gramfit.dask.fit(X, y).params, expected.params)
        assert_array_equal(
            gramfit.dask.fit(X.map_blocks(die_once, meta=X), y).params, expected.params
        )
    assert marker.exists()
