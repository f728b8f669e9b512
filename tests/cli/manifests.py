"""Small builders for the objects that the tests feed to vmfit."""
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "data"
MI = 2**20
GI = 2**30


def resource(api_version, kind, name, namespace=None, metadata=None, **rest):
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place, **(metadata or {})}, **rest}


def vm(name="vm", guest="4Gi", *, memory=None, spec=None, template=None, annotations=None, status=None,
       metadata=None, **domain):
    size = {**({"guest": guest} if guest else {}), **(memory or {})}
    body = {"metadata": {"annotations": annotations or {}},
            "spec": {"domain": {"devices": {}, **({"memory": size} if size else {}), **domain}, **(template or {})}}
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
VDPA_PLUGIN = {"binding": {"vdpa": {}}}


def container(item, name="compute"):
    [found] = [each for each in item["containers"] if each["name"] == name]
    return found


def terms(item):
    return {term["name"]: term["bytes"] for term in item["terms"]}
