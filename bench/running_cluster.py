#!/usr/bin/python3
"""Print nodes, and VMs that run on them, as one YAML stream: running_cluster.py NODES VMS > cluster.yaml

With 20 VMs for each node, about two thirds of the memory is requested. The nodes are in three zones, half have a newer
CPU, and a tenth are tainted. The VMs are services of three replicas, and a fifth of the services keep theirs apart.
One VM in ten selects its zone, and one in fifty cannot migrate and so blocks a drain.
"""
import json
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

Object = dict[str, Any]

NODE_GIB = 512
GUESTS_GIB = {2: 1, 4: 1, 8: 1, 16: 2, 64: 1}  # with their weights
REPLICAS = 3
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
POOL = {"key": "pool", "value": "batch", "effect": "NoSchedule"}
KUBEVIRT = {"apiVersion": "kubevirt.io/v1", "kind": "KubeVirt", "metadata": {"name": "kubevirt", "namespace": "kubevirt"},
            "spec": {"configuration": {}}, "status": {"observedKubeVirtVersion": "v1.9.0"}}


def models_of(host: int) -> list[str]:
    return ["EPYC", "EPYC-Milan"][:1 + host % 2]


def zone_of(host: int) -> Object:
    return {ZONE: f"zone-{host % 3}"}


def taints_of(host: int) -> list[dict[str, str]]:
    return [POOL] if host % 10 == 9 else []


def node(host: int) -> Object:
    name = f"node-{host}"
    labels = {HOSTNAME: name, **zone_of(host), "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
              "kubevirt.io/schedulable": "true", "machine-type.node.kubevirt.io/q35": "true",
              "cpu-vendor.node.kubevirt.io/AMD": "true",
              **{f"cpu-model.node.kubevirt.io/{model}": "true" for model in models_of(host)}}
    allocatable = {"cpu": "128", "memory": f"{NODE_GIB}Gi", "pods": "250", "ephemeral-storage": "1Ti",
                   "devices.kubevirt.io/kvm": "1k", "devices.kubevirt.io/tun": "1k", "devices.kubevirt.io/vhost-net": "1k"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints_of(host)},
            "status": {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}}


def labels_of(index: int) -> Object:
    return {"app": f"service-{index // REPLICAS}"}


def constraints(index: int, host: int, rng: random.Random) -> Object:
    """The node `host` satisfies them."""
    fields: Object = {"tolerations": taints_of(host)}
    if rng.random() < 0.1:
        fields["nodeSelector"] = zone_of(host)
    if index // REPLICAS % 5 == 0:
        apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": labels_of(index)}}
        fields["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    return fields


def guest_gib(rng: random.Random) -> int:
    return rng.choices(list(GUESTS_GIB), list(GUESTS_GIB.values()))[0]


def running_vm(index: int, host: int, guest: int, rng: random.Random) -> Iterator[Object]:
    migratable = rng.random() >= 0.02
    cpu = {"sockets": rng.choice([1, 2, 4, 8]), "model": models_of(host)[-1 if rng.random() < 0.3 else 0]}
    interface = {"name": "default", "masquerade" if migratable else "bridge": {}}
    spec = {"domain": {"cpu": cpu, "memory": {"guest": f"{guest}Gi"}, "devices": {"interfaces": [interface]}},
            "networks": [{"name": "default", "pod": {}}], "evictionStrategy": "LiveMigrate", **constraints(index, host, rng)}
    name, namespace, uid = f"vm-{index}", f"team-{index // REPLICAS % 200}", f"uid-{index}"
    yield {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine",
           "metadata": {"name": name, "namespace": namespace, "uid": uid},
           "spec": {"runStrategy": "Always", "template": {"metadata": {"labels": labels_of(index)}, "spec": spec}},
           "status": {"created": True, "ready": True, "printableStatus": "Running"}}
    owner = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "name": name, "uid": uid, "controller": True}
    conditions = [{"type": "Ready", "status": "True"}, {"type": "LiveMigratable", "status": str(migratable)}]
    yield {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance",
           "metadata": {"name": name, "namespace": namespace, "labels": labels_of(index), "ownerReferences": [owner]},
           "spec": spec, "status": {"phase": "Running", "nodeName": f"node-{host}", "conditions": conditions}}


def cluster(nodes: int, vms: int) -> Iterator[Object]:
    yield KUBEVIRT
    yield from map(node, range(nodes))
    rng, smallest = random.Random(1), min(GUESTS_GIB)
    # Room for the smallest guest and 1Gi of overhead is set aside for each VM, so that no node overflows.
    spare = [NODE_GIB - (smallest + 1) * len(range(host, vms, nodes)) for host in range(nodes)]
    for index in range(vms):
        host, guest = index % nodes, guest_gib(rng)
        if guest - smallest > spare[host]:
            guest = smallest
        spare[host] -= guest - smallest
        yield from running_vm(index, host, guest, rng)


def as_stream(objects: Iterable[Object]) -> Iterator[str]:
    return (f"---\n{json.dumps(each)}\n" for each in objects)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not all(map(str.isdigit, sys.argv[1:])) or int(sys.argv[1]) < REPLICAS:
        sys.exit(__doc__)
    sys.stdout.writelines(as_stream(cluster(int(sys.argv[1]), int(sys.argv[2]))))
