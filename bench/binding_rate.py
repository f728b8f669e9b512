"""How fast the real kube-scheduler binds pods, against a real API server. Needs `scripts/setup test cluster`."""
import queue
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import running_cluster
from running_cluster import Object

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from cluster import harness  # type: ignore[import]  # noqa: E402
from cluster.harness import scheduler  # type: ignore[import]  # noqa: E402

NAMESPACE = "tenant"
PATIENCE = 300  # seconds for one binding
RUNTIME_CLASS = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}, "handler": "kata",
                 "overhead": {"podFixed": {"cpu": "250m", "memory": "320Mi"}}}


def pending_pods(count: int) -> list[Object]:
    """Kata pods, because vmfit and the scheduler can then be given the very same objects."""
    rng = random.Random(1)
    return [{"apiVersion": "v1", "kind": "Pod",
             "metadata": {"name": f"pod-{index}", "namespace": NAMESPACE, "labels": running_cluster.labels_of(index)},
             "spec": {"runtimeClassName": "kata", **running_cluster.constraints(index, index, rng), "containers": [
                 {"name": "app", "image": "app",
                  "resources": {"requests": {"cpu": "500m", "memory": f"{running_cluster.guest_gib(rng)}Gi"}}}]}}
            for index in range(count)]


def pods_per_second(nodes: list[Object], pods: list[Object]) -> float:
    """From the first binding to the last. All pods wait before the scheduler starts, and no rate limit slows it."""
    with tempfile.TemporaryDirectory() as folder, harness.ControlPlane(folder) as plane:
        plane.stop_controllers()
        plane.create_namespace(NAMESPACE)
        plane.api.create(RUNTIME_CLASS)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(partial(scheduler.create_node, plane.api), nodes))
            list(pool.map(plane.api.create, pods))

        bindings: queue.Queue[tuple[str, float]] = queue.Queue()

        def note(event: tuple[str, Object]) -> None:
            if "nodeName" in event[1]["spec"]:
                bindings.put((event[1]["metadata"]["name"], time.perf_counter()))

        stop_watching = plane.api.watch("Pod", note)
        scheduler.start_scheduler(plane)
        bound: dict[str, float] = {}
        try:
            while len(bound) < len(pods):
                bound.setdefault(*bindings.get(timeout=PATIENCE))
        except queue.Empty:
            sys.exit(f"the scheduler bound only {len(bound)} of {len(pods)} pods")
        finally:
            stop_watching.set()
    return (len(pods) - 1) / (max(bound.values()) - min(bound.values()))
