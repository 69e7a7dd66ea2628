import os
import re
import signal
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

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


@pytest.fixture
def files(tmp_path, rng):
    """Parquet files without an index, so that the labels start again in each. y = 2x + 1."""
    for number, rows in enumerate([100, 100, 100, 37]):
        x = rng.normal(size=rows)
        columns = {"x": x, "y": 2 * x + 1, "k": np.arange(rows) % 7, "unused": x, "w": 1 + x * x}
        pd.DataFrame(columns).to_parquet(tmp_path / f"{number}.parquet", index=False)
    return tmp_path


def merged(D):
    return D.merge(dd.from_pandas(pd.DataFrame({"k": range(7)}), npartitions=2), on="k")


KEEPS_FILES = dask.config.get("optimization.tune.active", None) is not None
"""Older Dask always merges small files as it persists them, and hides that they were read."""
HISTORIES = {
    "read": lambda D: D,
    "filtered": lambda D: D[D.x > -1],
    "shuffled": lambda D: D.shuffle("k"),
    "shuffled and renumbered": lambda D: D.shuffle("k").reset_index(drop=True),
    "shuffled into one": lambda D: D.shuffle("k").repartition(npartitions=1).reset_index(drop=True),
    "shuffled by a constant": lambda D: D.assign(k=0).shuffle("k").reset_index(drop=True),
    "merged": merged,
    "merged and filtered": lambda D: merged(D).query("w < 3"),
    "sorted": lambda D: D.sort_values("k").reset_index(drop=True),
    "indexed with repeats": lambda D: D.set_index("k"),
    "indexed": lambda D: D.set_index("unused"),
}
WAYS = {
    "one frame": lambda make: (lambda D: (D[["x"]], D.y))(make()),
    "made twice": lambda make: (make()[["x"]], make().y),
    "two reads": lambda make: (make(columns=["x", "k", "w", "unused"])[["x"]], make().y),
    "persisted": lambda make: (lambda D: (D[["x"]], D.y))(make().persist()),
    "persisted together": lambda make: (lambda D: dask.persist(D[["x"]], D.y))(make()),
    "persisted apart": lambda make: (make()[["x"]].persist(), make().y.persist()),
    "persisted by two calls": lambda make: PERSISTED_APART["frames"](make()),
    "persisted twice": lambda make: (make().persist()[["x"]], make().persist().y),
    "persisted arrays": lambda make: (lambda D: dask.persist(D[["x"]].values, D.y.values))(make()),
    "arrays of a persisted frame": lambda make: (lambda D: (D[["x"]].values, D.y.values))(
        make().persist()
    ),
    "one persisted array": lambda make: (lambda A: (A[:, :1], A[:, 1]))(
        make()[["x", "y"]].values.persist()
    ),
    "recut": lambda make: (lambda D: (D[["x"]], D.y.repartition(npartitions=3)))(make()),
    "arrays": lambda make: (lambda D: (D[["x"]].values, D.y.values))(make()),
    "one array": lambda make: (lambda A: (A[:, :1], A[:, 1]))(make()[["x", "y"]].values),
}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("way", WAYS)
def test_rows_are_paired_rightly_or_refused(history, way, files):
    def make(**options):
        return HISTORIES[history](dd.read_parquet(files, **options))

    rows = len(make().compute())
    # Where Dask merges small files as it persists them, it cannot compute the result itself.
    with dask.config.set({"optimization.tune.active": "persisted" not in way}):
        X, y = WAYS[way](make)
    try:
        fit = gramfit.dask.fit(X, y)
    except ValueError as error:
        # Only rows that were shuffled apart, or may have been, cannot be paired.
        hidden = way == "persisted by two calls" and not KEEPS_FILES
        assert hidden or history not in ("read", "filtered")
        assert way not in ("one frame", "made twice", "persisted", "recut", "one array")
        assert way not in ("arrays of a persisted frame", "one persisted array")
        assert re.search("cannot be paired|the same shuffle|cut differently", str(error))  # noqa: PT017
        return
    # Dask itself now and then loses a partition when it persists two columns after a sort.
    lossy = history.startswith(("indexed", "sorted")) and "persisted" in way
    assert fit.nobs == (len(X.compute()) if lossy else rows)
    assert_allclose(fit.params, [1, 2], 1e-12)


PERSISTED_APART = {
    "frames": lambda S: (dask.persist(S[["x"]])[0], dask.persist(S.y)[0]),
    "frames by their method": lambda S: (S[["x"]].persist(), S.y.persist()),
    "arrays": lambda S: dask.persist(S[["x"]].values, S.y.values),
    "arrays by their method": lambda S: (S[["x"]].values.persist(), S.y.values.persist()),
    "arrays, then scaled": lambda S: (1 * S[["x"]].values.persist(), 1 * S.y.values.persist()),
    "scaled arrays": lambda S: dask.persist(1 * S[["x"]].values, 1 * S.y.values),
    "measured arrays": lambda S: dask.persist(
        *(1 * part.to_dask_array(lengths=True) for part in (S[["x"]], S.y))
    ),
    "rechunked arrays": lambda S: [
        (1 * part.to_dask_array(lengths=True).rechunk({0: 50})).persist()
        for part in (S[["x"]], S.y)
    ],
    "frames of arrays": lambda S: [
        dd.from_dask_array((1 * part.to_dask_array(lengths=True)).persist())
        for part in (S[["x"]], S.y)
    ],
    "sliced arrays": lambda S: dask.persist(S[["x", "k"]].values[:, :1], S[["y"]].values[:, 0]),
    "arrays of frames": lambda S: (S[["x"]].persist().values, S.y.persist().values),
}


@pytest.mark.parametrize("way", PERSISTED_APART)
@pytest.mark.parametrize(
    "history", ["shuffled and renumbered", "shuffled into one", "merged", "sorted"]
)
def test_columns_persisted_apart_after_a_shuffle_are_refused(history, way, files):
    measures = way in ("measured arrays", "rechunked arrays", "frames of arrays")
    if measures and history in ("merged", "sorted") and not KEEPS_FILES:
        pytest.skip("this Dask miscounts the partitions of files that it fuses")
    with dask.config.set({"optimization.tune.active": False}):
        X, y = PERSISTED_APART[way](HISTORIES[history](dd.read_parquet(files)))
    with pytest.raises(ValueError, match=r"cannot be paired.*one frame"):
        gramfit.dask.fit(X, y)


@pytest.mark.parametrize("way", ["scaled arrays", "rechunked arrays", "frames of arrays"])
def test_a_shuffle_by_tasks_is_doubted_too(way, files, monkeypatch):
    monkeypatch.delitem(sys.modules, "partd", raising=False)  # Only a shuffle on disk loads it.
    with dask.config.set({"optimization.tune.active": False}):
        X, y = PERSISTED_APART[way](dd.read_parquet(files).shuffle("k", shuffle_method="tasks"))
    with pytest.raises(ValueError, match=r"cannot be paired.*one frame"):
        gramfit.dask.fit(X, y)


@pytest.mark.skipif(not KEEPS_FILES, reason="this Dask miscounts the files that it fuses")
def test_one_persisted_array_is_doubted_beside_that_of_a_frame(files):
    with dask.config.set({"optimization.tune.active": False}):
        D = dd.read_parquet(files)
        X = (1 * D.shuffle("k")[["x"]].to_dask_array(lengths=True)).persist()
        y = D.y.to_dask_array(lengths=True)
    for arguments in [(X, y), (y, X)]:
        with pytest.raises(ValueError, match=r"cannot be paired.*one frame"):
            gramfit.dask.fit(*arguments)


def test_persisted_arrays_that_were_never_frames(data, monkeypatch):
    X, y = (da.from_array(array, 30) for array in data)
    assert_same_fit(gramfit.dask.fit(X.persist(), y.persist()), gf.fit(*data))
    assert_same_fit(gramfit.dask.fit((2 * X).persist(), y.persist()), gf.fit(2 * data[0], data[1]))
    frames = (dd.from_dask_array(array.persist()) for array in (X, y))
    assert_same_fit(gramfit.dask.fit(*frames), gf.fit(*data))
    kept = data[1] > 0
    masked = dask.persist((2 * X)[y > 0], y[y > 0])
    monkeypatch.delitem(sys.modules, "dask.dataframe")  # As in a program without frames.
    fit = gramfit.dask.fit(*masked)
    assert_same_fit(fit, gf.fit(2 * data[0][kept], data[1][kept]))


def test_frames_persisted_apart_are_paired_by_labels_that_never_repeat(data):
    frame = pd.DataFrame({"x": data[0][:, 0], "y": data[1], "k": np.arange(200) % 7})
    lazy = dd.from_pandas(frame, npartitions=4)
    for source in (lazy, lazy.shuffle("k")):
        fit = gramfit.dask.fit(*PERSISTED_APART["frames"](source))
        assert_same_fit(fit, gf.fit(frame[["x"]], frame.y))


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float64"])
@pytest.mark.parametrize("sort", [True, False])
def test_unique_labels_pair_rows_in_any_order(dtype, sort, data, rng):
    X, y = pd.DataFrame(data[0], columns=list("abc")), pd.Series(data[1], name="y")
    mixed = y.set_axis(y.index.astype(dtype)).iloc[rng.permutation(200)]
    lazy = dd.from_pandas(X, npartitions=3), dd.from_pandas(mixed, npartitions=5, sort=sort)
    assert_same_fit(gramfit.dask.fit(*lazy), gf.fit(X, y))
    kept = X.a > 0
    assert_same_fit(gramfit.dask.fit(lazy[0][lazy[0].a > 0], lazy[1]), gf.fit(X[kept], y[kept]))
    fit = gramfit.dask.fit(lazy[0], lazy[1][lazy[1] > 0], missing="drop")
    assert_same_fit(fit, gf.fit(X[y > 0], y[y > 0]))
    assert fit.dropped == (y <= 0).sum()


def test_repeated_labels_pair_rows_only_in_the_same_order(data):
    frame = pd.DataFrame({"a": data[0][:, 0], "y": data[1]}, index=np.arange(200) // 3)
    X, y = dd.from_pandas(frame[["a"]], npartitions=3), dd.from_pandas(frame.y, npartitions=7)
    assert_same_fit(gramfit.dask.fit(X, y), gf.fit(frame[["a"]], frame.y))
    for other in (dd.from_pandas(frame.y[::-1], npartitions=3, sort=False), y[y > 0]):
        with pytest.raises(ValueError, match=r"cannot be paired.*repeats the label"):
            gramfit.dask.fit(X, other)


@pytest.mark.parametrize("last", [100, 37])
def test_files_without_an_index(last, tmp_path, rng):
    for number, rows in enumerate([100, 100, 100, last]):
        x = rng.normal(size=rows)
        table = pd.DataFrame({"x": x, "y": 2 * x + 1})
        for name, columns in {"both": ["x", "y"], "x": ["x"], "y": ["y"]}.items():
            (tmp_path / name).mkdir(exist_ok=True)
            table[columns].to_parquet(tmp_path / name / f"{number}.parquet", index=False)
    D = dd.read_parquet(tmp_path / "both")
    for X, y in [
        dask.persist(D[["x"]], D.y),
        (dd.read_parquet(tmp_path / "x"), dd.read_parquet(tmp_path / "y").y),
        tuple(dd.read_parquet(tmp_path / "both", columns=[name]) for name in "xy"),
    ]:
        assert_allclose(np.ravel(gramfit.dask.fit(X, y).params), [1, 2], 1e-12)


def test_a_filter_on_one_column_of_a_frame(files):
    D = dd.read_parquet(files)
    fit = gramfit.dask.fit(D[D.k == 3][["x"]], D.y)
    assert fit.nobs == (D.k == 3).sum().compute()
    assert_allclose(fit.params, [1, 2], 1e-12)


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


def test_shuffles_on_a_cluster(files, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("cluster"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    with (
        LocalCluster(n_workers=2, processes=False, protocol="tcp", **options) as cluster,
        Client(cluster),
    ):
        D = dd.read_parquet(files)
        other = D[["k"]].drop_duplicates()
        for frame in (D.shuffle("k"), D.merge(other, on="k", broadcast=False)):
            assert_allclose(gramfit.dask.fit(frame[["x"]], frame.y).params, [1, 2], 1e-12)
            with pytest.raises(ValueError, match="the same shuffle"):
                gramfit.dask.fit(frame[["x"]].values, frame.y.values)
        persisted = dask.persist(D.drop(columns="y"), D.drop(columns="k"))
        fit = gramfit.dask.fit(persisted[0][["x"]], persisted[1].y)
        assert_allclose(fit.params, [1, 2], 1e-12)
        with dask.config.set({"optimization.tune.active": False}):
            for name, way in PERSISTED_APART.items():
                if name == "frames of arrays":
                    continue  # Dask itself lets go of their parts.
                if KEEPS_FILES:
                    assert_allclose(gramfit.dask.fit(*way(D)).params, [1, 2], 1e-12)
                with pytest.raises(ValueError, match="cannot be paired"):
                    gramfit.dask.fit(*way(D.shuffle("k").reset_index(drop=True)))
        labelled = pd.DataFrame({0: np.arange(50.0) ** 2})
        y = dd.from_pandas((2 * labelled[0] + 1)[::-1], npartitions=2, sort=False)
        fit = gramfit.dask.fit(dd.from_pandas(labelled, npartitions=3), y)
        assert_allclose(fit.params, [1, 2], 1e-12)


def test_a_warning_names_the_caller():
    x = np.arange(9.0)
    with pytest.warns(gramfit.RankWarning) as caught:
        gramfit.dask.fit(da.from_array(np.c_[x, x]), da.from_array(x**2))
    assert caught[0].filename == __file__
