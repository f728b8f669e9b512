"""vmfit as Helm itself installs it."""

import json
import signal

from .install import NAMESPACE, Installation, manifests_in


class Release(Installation):
    """Nothing that Helm has stored is altered: the API server calls the Service by its name, and the cluster's
    pod network leads that to `port`."""

    def __init__(self, cluster, chart, values):
        self._chart = chart
        super().__init__(cluster, values)

    def _install(self, values):
        self._helm("install", "vmfit", self._chart, "--create-namespace", "--values", "-", stdin=json.dumps(values))
        self._read_back()
        address = self._cluster.api.get("Service", "vmfit-webhook", NAMESPACE)["spec"]["clusterIP"]
        self._cluster.pod_network.routes[f"{address}:443"] = self.port

    def upgrade(self, chart, *flags):
        """The processes stay as they are."""
        self._helm("upgrade", "vmfit", chart, *flags)
        self._read_back()
        self._wait_for_policies()

    def roll(self):
        """As the Deployments would: a new process is ready before an old one is told to end."""
        for replicas, start in [(self.replicas, self.start_replica), (self.controllers, self.start_controller)]:
            for old in list(replicas):
                start().wait_until_ready()
                old.process.signal(signal.SIGTERM)
                assert old.process.wait() == 0
                replicas.remove(old)

    def _read_back(self):
        self.manifests = manifests_in(self._helm("get", "manifest", "vmfit"))
        self.flags = self.arguments_of(self.manifest("Deployment", "vmfit-webhook"))

    def _helm(self, *arguments, **options):
        result = self._cluster.helm(*arguments, "--namespace", NAMESPACE, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout
