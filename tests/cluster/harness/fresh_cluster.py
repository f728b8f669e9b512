"""A control plane that has vmfit's CRDs and nothing else."""

from contextlib import contextmanager

from cluster.harness import ControlPlane
from cluster.harness.install import definitions
from cluster.harness.pod_network import PodNetwork


@contextmanager
def fresh_cluster(folder):
    with PodNetwork() as network, ControlPlane(folder, pod_network=network) as control_plane:
        control_plane.api.define(*definitions())
        yield control_plane
