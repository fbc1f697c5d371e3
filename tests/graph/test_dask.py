"""Fits and predictions on a real cluster of two worker processes."""

import joblib
import numpy as np
import pytest

from skbn import BNImputer, BNMixture
from skbn._learning.graph.parameters import MStep

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CHAIN = [(column, column + 1) for column in range(19)]
N_ITERATIONS = 6


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    table = np.cumsum(rng.random((40_000, 20)) < 0.3, axis=1) % 3
    return np.where(rng.random(table.shape) < 0.2, np.nan, table)


def imputer():
    return BNImputer(structure=CHAIN, max_iter=N_ITERATIONS, tol=0, random_state=0)


@pytest.fixture(scope="module")
def alone(X):
    return imputer().fit(X)


@pytest.fixture(scope="module")
def client(alone, tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_cluster(client, work):
    """The result, the workers that ran tasks, and the bytes that the scheduler was sent."""
    scheduler, sizes = client.cluster.scheduler, []
    receive = scheduler.stream_handlers["update-graph"]

    async def measure(**message):
        frames = message["expr_ser"].frames if "expr_ser" in message else message["graph_frames"]
        sizes.append(sum(memoryview(frame).nbytes for frame in frames))
        await receive(**message)

    def n_tasks():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = n_tasks()
    with pytest.MonkeyPatch.context() as patch, joblib.parallel_config(backend="dask"):
        patch.setitem(scheduler.stream_handlers, "update-graph", measure)
        result = work()
    counts = [count - before.get(worker, 0) for worker, count in n_tasks().items()]
    return result, counts, sum(sizes)


def test_both_workers_share_the_e_step_and_rows_travel_once(X, alone, client):
    fitted, n_tasks, n_bytes = on_cluster(client, lambda: imputer().fit(X))
    np.testing.assert_array_equal(fitted.objective_, alone.objective_)
    assert min(n_tasks) > N_ITERATIONS
    encoded = X.size * 2 + len(X) * 16  # the codes, and a label and a weight for each row
    assert 0.9 * encoded < n_bytes < 1.5 * encoded


def test_both_workers_predict(X, alone, client):
    filled, n_tasks, n_bytes = on_cluster(client, lambda: alone.transform(X))
    np.testing.assert_array_equal(filled, alone.transform(X))
    assert min(n_tasks) > 0
    assert n_bytes < X.nbytes


def test_both_workers_try_starts(X, client):
    def fit():
        return BNMixture(2, structure="naive", n_init=6, max_iter=5, random_state=0).fit(X[:9000])

    fitted, n_tasks, n_bytes = on_cluster(client, fit)
    np.testing.assert_array_equal(fitted.objective_, fit().objective_)
    assert min(n_tasks) > 0
    assert n_bytes < X[:9000].nbytes / 2


def test_a_fit_survives_a_killed_worker(X, alone, client, monkeypatch):
    victim = psutil.Process(client.cluster.workers[0].pid)
    update, calls = MStep.__call__, []

    def update_and_kill(*arguments):
        calls.append(None)
        if len(calls) == 3:
            victim.kill()
        return update(*arguments)

    monkeypatch.setattr(MStep, "__call__", update_and_kill)
    with joblib.parallel_config(backend="dask"):
        fitted = imputer().fit(X)
    assert not victim.is_running()
    np.testing.assert_array_equal(fitted.objective_, alone.objective_)
