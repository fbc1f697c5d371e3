"""Queries on known networks, beside pyAgrum and pgmpy."""

import time
import warnings

import numpy as np
import pyagrum as gum
from _common import for_peer, in_new_process, published, run_parts, timed, with_gaps

from skbn import SamplingWarning
from skbn.datasets import make_network

PEER_SECONDS = 1.0
PEER_TABLE = 2**24  # pyAgrum is not asked about rows that need more, or it may exhaust the memory
HARD = ("link", "munin1")
GENERATED = {
    "100 nodes, 10 states": {"n_nodes": 100, "n_states": 10, "n_neighbours": 2},
    "50 nodes, 20 states": {"n_nodes": 50, "n_states": 20, "n_neighbours": 1.2},
    "40 nodes, 4 parents": {"n_nodes": 40, "n_neighbours": 8},
    "60 nodes, 4 states, hubs": {
        "n_nodes": 60,
        "n_states": 4,
        "graph": "barabasi_albert",
        "n_neighbours": 4,
    },
    "2,000 nodes, 3 states": {"n_nodes": 2000, "n_states": 3, "n_neighbours": 2},
}


def rows_of(network, n_rows, missing):
    return with_gaps(network.sample(n_rows, random_state=0), missing)


def evidence_of(X):
    return [{node: str(state) for node, state in row.dropna().items()} for _, row in X.iterrows()]


def per_row(answer, rows, patience=PEER_SECONDS):
    """Seconds per row, and the answers, for as many rows as there is patience."""
    answers, start = [], time.perf_counter()
    for evidence in rows:
        answers.append(answer(evidence))
        if time.perf_counter() - start > patience:
            break
    return (time.perf_counter() - start) / len(answers), answers


def pyagrum(network, make_engine=gum.LazyPropagation):
    """The engine, as a function that sets its evidence and returns it."""
    gum.setNumberOfThreads(1)
    model = for_peer(network, gum.loadBN)
    engine = make_engine(model)

    def given(evidence):
        engine.setEvidence(evidence)
        return engine

    given.model = model  # the engine does not keep it alive
    return given


def pgmpy(network):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    return VariableElimination(for_peer(network, BIFReader).get_model())


def compare_marginals(name, network, missing, with_pgmpy):
    X = rows_of(network, 200_000 // len(network.nodes), missing)
    ours, marginals = timed(network.marginals, X, repeats=2)
    ours, rows, given = ours / len(X), evidence_of(X[:100]), pyagrum(network)

    def by_pyagrum(evidence):
        engine = given(evidence)
        return {node: engine.posterior(node).toarray() for node in X if node not in evidence}

    peer, answers = per_row(by_pyagrum, rows)
    gap = max(
        abs(marginals[n][i] - p).max() for i, row in enumerate(answers) for n, p in row.items()
    )
    line = f"{name:25} {missing:.0%} missing {ours * 1e6:8.1f} us   pyAgrum x{peer / ours:<6.0f}"
    if with_pgmpy:
        engine = pgmpy(network)

        def by_pgmpy(evidence):
            gaps = [node for node in X if node not in evidence]
            return [engine.query([node], evidence, show_progress=False) for node in gaps]

        line += f" pgmpy x{per_row(by_pgmpy, rows)[0] / ours:<7.0f}"
    print(f"{line} largest difference {gap:.0e}")


def peers():
    """every marginal of a row, and how many times as long the peers take"""
    for name in ("alarm", "hepar2", "win95pts"):
        compare_marginals(name, published(name), 0.5, with_pgmpy=True)


def generated():
    """the same on random networks with many states, parents or nodes"""
    for name, settings in GENERATED.items():
        for missing in (0.2, 0.5):
            network = make_network(**settings, random_state=0)
            compare_marginals(name, network, missing, with_pgmpy=False)


def compare_likelihoods(name, network, missing):
    X = rows_of(network, 2_000_000 // len(network.nodes), missing)
    network.log_probability(X[:1000])  # load the kernels
    ours, logs = timed(network.log_probability, X)
    ours, rows, runs = ours / len(X), evidence_of(X[:200]), []
    for engine in (gum.LazyPropagation, gum.ShaferShenoyInference)[: 1 + (name not in HARD)]:
        given = pyagrum(network, engine)
        runs.append(per_row(lambda row: given(row).evidenceProbability(), rows))  # noqa: B023
    peer, answers = min(runs)
    line = f"{name:25} {missing:.0%} missing {ours * 1e6:8.1f} us   pyAgrum x{peer / ours:<6.0f}"
    if min(answers) == 0:
        print(f"{line} its answer underflows")
    else:
        print(f"{line} largest difference {abs(logs[: len(answers)] - np.log(answers)).max():.0e}")


def likelihoods():
    """the likelihood of a row on further networks, beside the quicker of pyAgrum's exact engines"""
    networks = {name: published(name) for name in ("asia", "child", *HARD)}
    networks |= {name: make_network(**each, random_state=0) for name, each in GENERATED.items()}
    for name, network in networks.items():
        for missing in (0.2, 0.5):
            compare_likelihoods(name, network, missing)


def latency():
    """one call on alarm, with half of the nodes observed"""
    network = published("alarm")
    X, given = rows_of(network, 200, 0.5).assign(HR=None), pyagrum(network)
    rows, frames = evidence_of(X), [X[i : i + 1].drop(columns="HR") for i in range(len(X))]
    calls = {
        "query": (
            lambda row: network.query("HR", row),
            rows,
            lambda row: given(row).posterior("HR"),
        ),
        "log_probability": (
            network.log_probability,
            frames,
            lambda row: given(row).evidenceProbability(),
        ),
    }
    for name, (call, inputs, peer_call) in calls.items():
        ours = min(per_row(call, inputs)[0] for _ in range(5))
        peer = min(per_row(peer_call, rows)[0] for _ in range(5))
        print(f"{name:16} {ours * 1e6:4.0f} us, pyAgrum {peer * 1e6:4.0f} us (x{peer / ours:.1f})")


def clique_tree():
    """microseconds for one query, and for one on each unobserved node, on the same evidence"""
    for name in ("alarm", "andes", "pigs"):
        network, cells = published(name), []
        rows = evidence_of(rows_of(network, 20, 0.8))
        for count in (1, None):
            for method in ("variable_elimination", "junction_tree"):

                def ask(evidence, network=network, count=count, method=method):
                    gaps = [node for node in network.nodes if node not in evidence][:count]
                    return [network.query(node, evidence, method=method) for node in gaps]

                cells.append(f"{method} {min(per_row(ask, rows)[0] for _ in range(3)) * 1e6:6.0f}")
        print(f"{name:6} one: {', '.join(cells[:2])}   all: {', '.join(cells[2:])}")


def batches():
    """100,000 rows with half of their cells: one panel against scattered gaps, and two threads"""
    for name in ("alarm", "hepar2", "andes"):
        network = published(name)
        complete = network.sample(100_000, random_state=0)
        scattered = with_gaps(complete, 0.5)
        panel = complete.sample(frac=0.5, axis=1, random_state=0)
        one, two, shared = (
            timed(network.log_probability, X, n_jobs=n_jobs, repeats=5)[0]
            for X, n_jobs in [(scattered, 1), (scattered, 2), (panel, 1)]
        )
        print(
            f"{name:7} {one:.3f} s   one panel x{one / shared:.1f}   two threads x{one / two:.2f}"
        )


def _solve_hard(name, missing):
    network = published(name)
    X = rows_of(network, 1000, missing)
    network.marginals(X[:1], max_table_size=2**10, n_samples=10)  # load the kernels
    seconds, estimate = timed(network.estimate, X, random_state=0)
    return X, estimate, seconds, timed(network.marginals, X, random_state=0)[0]


def hard():
    """1,000 rows of two networks with deterministic tables"""
    for name in HARD:
        network = published(name)
        given = pyagrum(network)
        for missing in (0.2, 0.5, 0.8):
            (X, estimate, seconds, all_seconds), peak = in_new_process(_solve_hard, name, missing)
            rows = evidence_of(X[:100])
            plans = (network.plan(row, max_table_size=PEER_TABLE) for row in rows)
            easy = [i for i, plan in enumerate(plans) if all(each.exact for each in plan.subgroups)]
            _, answers = per_row(lambda i: given(rows[i]).evidenceProbability(), easy, 10)  # noqa: B023
            gaps = estimate["log_probability"].iloc[easy[: len(answers)]] - np.log(answers)
            sampled = (estimate.standard_error > 0).mean()
            print(
                f"{name:6} {missing:.0%} missing: likelihoods {seconds:.2f} s, marginals "
                f"{all_seconds:.1f} s, peak {peak:.0f} MiB; {sampled:.1%} "
                f"sampled, {np.isinf(estimate.log_probability).sum()} impossible; "
                f"{len(gaps)} rows within {gaps.abs().max():.0e} of pyAgrum"
            )


warnings.simplefilter("ignore", SamplingWarning)
if __name__ == "__main__":
    run_parts(__doc__, peers, generated, likelihoods, latency, clique_tree, batches, hard)
