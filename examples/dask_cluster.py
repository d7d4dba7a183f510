"""Answer a batch on a local Dask cluster: pip install distributed && python examples/dask_cluster.py

Any other cluster works the same way, once Quotient is installed on its workers.
"""

from distributed import Client, LocalCluster

import quotient as q

WORKERS = 2
QUERIES = [(f"(i * {n} + j) // {n} + (i * {n} + j) % {n}", [f"0 <= j < {n}"]) for n in range(2, 1002)]

if __name__ == "__main__":  # Dask's workers import this file
    # Even without a dashboard the scheduler serves its status over HTTP, so that gets a free loopback port.
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    # The engine is mostly Python, so a worker gains nothing from a second thread.
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        results = q.simplify_many(QUERIES, executor=client.get_executor(pure=False), jobs=WORKERS)
    print(f"{len(results)} results: {', '.join(sorted(set(map(str, results))))}")
