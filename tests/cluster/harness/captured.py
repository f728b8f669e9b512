"""A large fleet that no stand-in looks after."""

import base64
import contextlib
import http.client
import json
import uuid

from .api import ApiError
from .objects import owner, resource
from .process import ROOT, eventually

CAPTURES = ROOT / "tests/data/captures/plain"
VMS_IN_A_NAMESPACE = 50
PREFIXES = ("kubevirt.io/virtualmachines", "kubevirt.io/virtualmachineinstances", "pods")  # of keys in etcd
VMS_IN_A_TRANSACTION = 40  # etcd takes 128 writes


def address(index):
    """A VM's namespace and name. All have the same length, so one can replace another even in protobuf."""
    return f"team-{index // VMS_IN_A_NAMESPACE:05}", f"vm-{index:07}"


class CapturedFleet:
    """Copies of a running VM, its VMI and its launcher, as captured from KubeVirt, on a node that has no agent.
    `instances` names the VMIs."""

    def __init__(self, cluster, kubevirt, count):
        self._api = kubevirt.controller
        self._captured = {part: json.loads((CAPTURES / f"{part}.json").read_text().replace('"node-a"', '"node-z"'))
                          for part in ("vm", "vmi", "pod")}
        for index in range(0, count, VMS_IN_A_NAMESPACE):
            cluster.create_namespace(address(index)[0])
        self.instances = [resource("kubevirt.io/v1", "VirtualMachineInstance", name, namespace)
                          for namespace, name in map(address, range(count))]
        if count:
            self.create(*address(0))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", cluster.etcd_port, timeout=120)) as etcd:
                self._clone(etcd, count)
            for item in self._captured.values():  # version 0 asks the API server's cache
                path = self._api.path(item["kind"], *reversed(address(count - 1)))
                eventually(lambda: self._api.request("GET", path, resourceVersion=0), timeout=600, ignoring=[ApiError])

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

    def _clone(self, etcd, count):
        """Writes the others straight into etcd, as a restore would. The API server takes minutes to admit so many."""
        def call(method, body):
            etcd.request("POST", f"/v3/kv/{method}", json.dumps(body))
            response = etcd.getresponse()
            assert response.status == 200, response.read()
            return json.load(response)

        def keys_of(index):
            return [_encoded("/".join(["/registry", prefix, *address(index)]).encode()) for prefix in PREFIXES]

        def writes_of(index):
            changes = [*zip(address(0), address(index)), *((uid, str(uuid.uuid4())) for uid in uids)]
            for key, value in zip(keys_of(index), stored):
                for old, new in changes:
                    value = value.replace(old.encode(), new.encode())
                yield {"requestPut": {"key": key, "value": _encoded(value)}}

        stored = [base64.b64decode(call("range", {"key": key})["kvs"][0]["value"]) for key in keys_of(0)]
        uids = [self._api.get(item["kind"], *reversed(address(0)))["metadata"]["uid"] for item in self._captured.values()]
        for start in range(1, count, VMS_IN_A_TRANSACTION):
            batch = range(start, min(start + VMS_IN_A_TRANSACTION, count))
            call("txn", {"success": [write for index in batch for write in writes_of(index)]})


def _encoded(data):
    return base64.b64encode(data).decode()
