"""A large fleet that no stand-in looks after."""

import concurrent.futures
import json
import math

from .api import ApiError
from .objects import owner, resource
from .process import ROOT

CAPTURES = ROOT / "tests/data/captures/plain"
VMS_IN_A_NAMESPACE = 50


class CapturedFleet:
    """Copies of a running VM, its VMI and its launcher, as captured from KubeVirt. `instances` names the VMIs."""

    def __init__(self, cluster, kubevirt, count):
        self._api = kubevirt.controller
        self._captured = {part: json.loads((CAPTURES / f"{part}.json").read_text()) for part in ("vm", "vmi", "pod")}
        namespaces = [cluster.create_namespace(f"team-{n}") for n in range(math.ceil(count / VMS_IN_A_NAMESPACE))]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            self.instances = list(pool.map(lambda n: self.create(namespaces[n // VMS_IN_A_NAMESPACE], f"vm-{n}"), range(count)))

    def create(self, namespace, name):
        """May be called again after a failure."""
        def copy_of(part, *owners):
            item = self._captured[part]
            kept = {key: item["metadata"].get(key, {}) for key in ("labels", "annotations")}
            try:
                return self._api.create({**item, "metadata": {
                    **kept, "name": name, "namespace": namespace, "ownerReferences": [owner(each) for each in owners]}})
            except ApiError as error:
                if error.code != 409:
                    raise
                return self._api.get(item["kind"], name, namespace)

        instance = copy_of("vmi", copy_of("vm"))
        self._api.update({**copy_of("pod", instance), "status": self._captured["pod"]["status"]}, subresource="status")
        return resource(instance["apiVersion"], instance["kind"], name, namespace)

    def delete(self, namespace, name):
        for item in self._captured.values():
            self._api.delete(resource(item["apiVersion"], item["kind"], name, namespace), gracePeriodSeconds=0)
