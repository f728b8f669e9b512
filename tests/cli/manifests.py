"""Small builders for the objects that the tests feed to vmfit."""
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "data"
MI = 2**20
GI = 2**30
MASQUERADE = {"name": "default", "masquerade": {}}
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def resource(api_version, kind, name, namespace=None, metadata=None, **rest):
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place, **(metadata or {})}, **rest}


def vm(name="vm", guest="4Gi", *, memory=None, spec=None, template=None, annotations=None, status=None,
       metadata=None, devices=None, **domain):
    """Unless `devices` lists interfaces, it has one with masquerade, without which it could not migrate."""
    devices, networks = {"interfaces": [MASQUERADE], **(devices or {})}, {}
    if MASQUERADE in devices["interfaces"]:
        networks = {"networks": [{"name": "default", "pod": {}}]}
    size = {**({"guest": guest} if guest else {}), **(memory or {})}
    body = {"metadata": {"annotations": annotations or {}},
            "spec": {"domain": {"devices": devices, **({"memory": size} if size else {}), **domain},
                     **networks, **(template or {})}}
    return resource("kubevirt.io/v1", "VirtualMachine", name, "tenant", metadata,
                    spec={"runStrategy": "Always", "template": body, **(spec or {})},
                    **({"status": status} if status else {}))


def typed_vm(instancetype, preference=None, **rest):
    references = {"instancetype": {"name": instancetype}, **({"preference": {"name": preference}} if preference else {})}
    return vm(guest=None, spec=references, **rest)


def pool(replicas, member):
    return resource("pool.kubevirt.io/v1beta1", "VirtualMachinePool", "pool", "tenant",
                    spec={"replicas": replicas, "virtualMachineTemplate": {"spec": member["spec"]}})


def kubevirt(version="v1.9.0", gates=(), migrates=True, **configuration):
    developer = {"featureGates": list(gates), **configuration.pop("developer", {})}
    return resource("kubevirt.io/v1", "KubeVirt", "kubevirt", "kubevirt", status={"observedKubeVirtVersion": version},
                    spec={"configuration": {"developerConfiguration": developer, **configuration},
                          "workloadUpdateStrategy": {"workloadUpdateMethods": ["LiveMigrate"] if migrates else []}})


def quota(hard, used=None, **spec):
    status = {"status": {"hard": hard, "used": used}} if used else {}
    return resource("v1", "ResourceQuota", "budget", "tenant", spec={"hard": hard, **spec}, **status)


def limit_range(kind="Container", **item):
    return resource("v1", "LimitRange", "range", "tenant", spec={"limits": [{"type": kind, **item}]})


def node(name, memory, labels=None, **allocatable):
    return resource("v1", "Node", name, metadata={"labels": labels or {}},
                    status={"allocatable": {"cpu": "64", "memory": memory, **allocatable}})


def worker(name, memory="64Gi", labels=None, spec=None, **allocatable):
    """A node as the kubelet and virt-handler describe it. Of a plain `node`, vmfit assumes what its labels leave out."""
    traits = ["machine-type/q35", "cpu-model/EPYC", "cpu-model-migration/EPYC", "host-model-cpu/EPYC", "cpu-feature/aes"]
    labels = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "kubevirt.io/schedulable": "true",
              **{each.replace("/", ".node.kubevirt.io/"): "true" for each in traits}, **(labels or {})}
    devices = {f"devices.kubevirt.io/{each}": "1k" for each in ("kvm", "tun", "vhost-net")}
    return {**node(name, memory, {key: value for key, value in labels.items() if value},
                   **{"pods": "110", **devices, **allocatable}), "spec": spec or {}}


def labelled(machine, **labels):
    machine["spec"]["template"]["metadata"]["labels"] = labels
    return machine


def instance_of(machine, on, owned=False, **status):
    """Its VMI, running on that node."""
    name, template = machine["metadata"]["name"], machine["spec"]["template"]
    owner = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "name": name, "controller": True}
    metadata = {**template["metadata"], "uid": f"uid-{name}", **({"ownerReferences": [owner]} if owned else {})}
    return resource("kubevirt.io/v1", "VirtualMachineInstance", name, "tenant", metadata, spec=template["spec"],
                    status={"phase": "Running", "nodeName": on, **status})


def running_on(on, machine):
    """The VM and its VMI."""
    return [{**machine, "status": {"ready": True, "printableStatus": "Running"}}, instance_of(machine, on, owned=True)]


def occupant(name, on, memory, labels=None, owner=None, phase="Running", **spec):
    """A pod that is no VM's."""
    metadata = {"labels": labels or {},
                **({"ownerReferences": [{"kind": owner, "name": name, "controller": True}]} if owner else {})}
    return resource("v1", "Pod", name, "tenant", metadata, status={"phase": phase}, spec={
        "nodeName": on, "containers": [{"name": "main", "resources": {"requests": {"memory": memory}}}], **spec})


def pod_affinity(kind, topology, **labels):
    term = {"topologyKey": topology, "labelSelector": {"matchLabels": labels}}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def claim(name="data", size="10Gi", access="ReadWriteMany", **spec):
    return resource("v1", "PersistentVolumeClaim", name, "tenant",
                    spec={"accessModes": [access], "resources": {"requests": {"storage": size}}, **spec})


def data_volume(size="20Gi", source=None, api="storage", **fields):
    """For a VM's `spec`. ROOT_DISK mounts it."""
    return {"dataVolumeTemplates": [{"metadata": {"name": "root"}, "spec": {
        "source": source or {"blank": {}}, api: {"resources": {"requests": {"storage": size}}, **fields}}}]}


def storage_class(name, default=False):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    return resource("storage.k8s.io/v1", "StorageClass", name, metadata={"annotations": annotations}, provisioner="csi.example")


def storage_profile(name, access, mode):
    return resource("cdi.kubevirt.io/v1beta1", "StorageProfile", name,
                    status={"claimPropertySets": [{"accessModes": [access], "volumeMode": mode}]})


def request_of(guest_gi):
    """The memory request of a plain VM's launcher under KubeVirt 1.9, with its console's container."""
    return guest_gi * GI + 268 * MI + 35_000_000


def policy(name="vdpa", **spec):
    spec = spec or {"devices": {"bindingPlugin": "vdpa"}, "memory": {"perVM": "1Gi"}, "locksGuestMemory": "PerDevice"}
    return resource("vmfit.io/v1alpha1", "OverheadPolicy", name, spec=spec)


def installation(**settings):
    annotations = {f"vmfit.io/{key.replace('_', '-')}": value for key, value in settings.items()}
    return resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "vmfit",
                    metadata={"labels": {"app.kubernetes.io/name": "vmfit"}, "annotations": annotations})


def vdpa(count=2):
    return {"interfaces": [{"name": f"net{i}", "binding": {"name": "vdpa"}} for i in range(count)]}


def gpus(count=1):
    return {"gpus": [{"name": f"gpu{i}", "deviceName": "example.com/gpu"} for i in range(count)]}


HOTPLUGGED = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data", "hotpluggable": True}}]}
MOUNTED = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
ROOT_DISK = {"volumes": [{"name": "root", "dataVolume": {"name": "root"}}]}
MIGRATES = {"evictionStrategy": "LiveMigrate"}
VDPA_PLUGIN = {"binding": {"vdpa": {}}}


def container(item, name="compute"):
    [found] = [each for each in item["containers"] if each["name"] == name]
    return found


def terms(item):
    return {term["name"]: term["bytes"] for term in item["terms"]}
