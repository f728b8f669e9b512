"""KubeVirt for the tests: the real virt-api and virt-controller, or a stand-in for them."""

import base64
import copy
import json
import socket
import time
from pathlib import Path

from .objects import amount, container, pod, resource
from .process import eventually, free_port

NAMESPACE = "kubevirt"
VERSION = "v1.9.0"


def account(name):
    return f"system:serviceaccount:{NAMESPACE}:kubevirt-{name}"


def minimal_definition(group, version, kind, scope="Namespaced", status=False, plural=None):
    """A CRD that keeps any content."""
    plural = plural or kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema,
              "subresources": {"status": {}} if status else {}}
    return resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec={
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]})


POOLS = minimal_definition("pool.kubevirt.io", "v1beta1", "VirtualMachinePool", status=True)


class KubeVirt:
    """What both kinds share. `controller` makes requests as virt-controller's account."""

    def __init__(self, cluster, definitions):
        self.api = cluster.api
        self.api.define(*definitions)
        cluster.create_namespace(NAMESPACE)
        accounts = [f"kubevirt-{name}" for name in ("apiserver", "controller", "handler")]
        for name in accounts:
            self.api.apply(resource("v1", "ServiceAccount", name, NAMESPACE))
        self.api.apply(resource(
            "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "kubevirt",
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE} for name in accounts]))
        self.controller = self.api.impersonating(account("controller"))
        self._configured = None
        self.configure()

    def configure(self, gates=(), version=VERSION, **configuration):
        """Replaces the KubeVirt object's configuration. `version` changes only what its status claims."""
        configuration["developerConfiguration"] = {"featureGates": list(gates),
                                                   **configuration.get("developerConfiguration", {})}
        if self._configured == (configuration, version):
            return False
        self._configured = (configuration, version)
        item = self.api.apply(resource("kubevirt.io/v1", "KubeVirt", "kubevirt", NAMESPACE,
                                       spec={"configuration": configuration}))
        self.api.patch(item, {"status": {
            "phase": "Deployed", "defaultArchitecture": "amd64", "observedKubeVirtVersion": version,
            "observedDeploymentID": "1", "targetDeploymentID": "1"}}, "status")
        return True

    def start(self, item):
        """Creates a VirtualMachine, as running, or a VirtualMachineInstance. Returns its VMI and launcher."""
        if item["kind"] == "VirtualMachine":
            item = {**item, "spec": {**item["spec"], "runStrategy": "Always"}}
        created = self.api.create(item)
        self._reconcile(created)
        name, namespace = created["metadata"]["name"], created["metadata"]["namespace"]
        instance = eventually(lambda: self.api.find("VirtualMachineInstance", name, namespace))
        selector = f"kubevirt.io/created-by={instance['metadata']['uid']}"
        return instance, eventually(lambda: self.api.list("Pod", namespace, labelSelector=selector))[0]

    def _reconcile(self, created):
        pass


class StandInKubeVirt(KubeVirt):
    """A stand-in for virt-api and virt-controller 1.9.0. It acts only in `start`, and only on plain VMs:
    `memory.guest` in whole GiB, a CPU topology, and `reservedOverhead`."""

    real = False

    def __init__(self, cluster):
        sized = "instancetype.kubevirt.io", "v1beta1"
        super().__init__(cluster, [
            POOLS,
            minimal_definition("kubevirt.io", "v1", "KubeVirt", status=True),
            minimal_definition("kubevirt.io", "v1", "VirtualMachine", status=True),
            minimal_definition("kubevirt.io", "v1", "VirtualMachineInstance"),
            minimal_definition("kubevirt.io", "v1", "VirtualMachineInstanceMigration", status=True),
            minimal_definition(*sized, "VirtualMachineInstancetype"),
            minimal_definition(*sized, "VirtualMachinePreference"),
            minimal_definition(*sized, "VirtualMachineClusterInstancetype", "Cluster"),
            minimal_definition(*sized, "VirtualMachineClusterPreference", "Cluster")])

    def _reconcile(self, created):
        if created["kind"] == "VirtualMachine":
            created = self.controller.create(self._instance_of(created))
        self.controller.create(self.launcher_of(created))

    @staticmethod
    def _instance_of(machine):
        template, metadata = copy.deepcopy(machine["spec"]["template"]), machine["metadata"]
        domain = template["spec"]["domain"]
        domain["memory"].setdefault("maxGuest", str(4 * amount(domain["memory"]["guest"])))
        domain["cpu"].setdefault("maxSockets", 4 * domain["cpu"]["sockets"])
        return {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "spec": template["spec"],
                "metadata": {**template.get("metadata", {}), "name": metadata["name"],
                             "namespace": metadata["namespace"], "ownerReferences": [_owner(machine)]}}

    @staticmethod
    def launcher_of(instance):
        metadata, domain = instance["metadata"], instance["spec"]["domain"]
        assert not domain.get("resources"), "the stand-in sizes only plain VMs"
        vcpus = domain["cpu"]["sockets"] * domain["cpu"]["cores"] * domain["cpu"]["threads"]
        added = amount(domain["memory"].get("reservedOverhead", {}).get("addedOverhead", 0))
        overhead = ((260 + 8 * vcpus) << 20) + added
        compute = container("compute", {"cpu": f"{100 * vcpus}m", "ephemeral-storage": "50M",
                                        "memory": str(amount(domain["memory"]["guest"]) + overhead)})
        console = container("guest-console-log", {"cpu": "5m", "memory": "35M"},
                            {"cpu": "15m", "memory": "60M"}, restartPolicy="Always")
        launcher = pod(metadata["namespace"], [compute], initContainers=[console], restartPolicy="Never")
        launcher["metadata"] = {
            "generateName": f"virt-launcher-{metadata['name']}-", "namespace": metadata["namespace"],
            "labels": {**metadata.get("labels", {}), "kubevirt.io": "virt-launcher",
                       "kubevirt.io/created-by": metadata["uid"], "vm.kubevirt.io/name": metadata["name"]},
            "annotations": {**metadata.get("annotations", {}), "kubevirt.io/domain": metadata["name"],
                            "kubevirt.io/memory-overhead-bytes": str(overhead)},
            "ownerReferences": [_owner(instance)]}
        return launcher


class RealKubeVirt(KubeVirt):
    """virt-api and virt-controller from `folder`, with the CRDs in its `crds`. There is no virt-handler, so
    a VMI stays in the phase Scheduling."""

    real = True

    def __init__(self, cluster, folder):
        folder = Path(folder)
        definitions = [json.loads(path.read_text()) for path in folder.glob("crds/*.json")]
        super().__init__(cluster, [POOLS, *definitions])
        cert, key = cluster.serving.cert, cluster.serving.key

        def spawn(program, name, *flags):
            port, token = free_port(), self.api.service_account_token(NAMESPACE, f"kubevirt-{name}")
            process = cluster.spawn(program, [
                folder / program, "--listen=127.0.0.1", f"--port={port}", *flags,
                f"--kubeconfig={cluster.write_kubeconfig(program, token)}"])
            # virt-api computes its OpenAPI schema before it listens.
            process.wait_until(lambda: socket.create_connection(("127.0.0.1", port)), timeout=600)
            return port

        port = spawn("virt-api", "apiserver", f"--tls-cert-file={cert}", f"--tls-key-file={key}",
                     f"--handler-cert-file={cert}", f"--handler-key-file={key}")
        self._register(port, cluster.authority.cert)
        spawn("virt-controller", "controller", f"--prom-cert-file={cert}", f"--prom-key-file={key}",
              "--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=9m")  # outlasts a restart

    def configure(self, *arguments, **options):
        if super().configure(*arguments, **options):
            time.sleep(0.5)  # neither program shows when it has seen the change

    def _register(self, port, authority):
        def webhook(path, plural, *operations):
            return {"name": f"{path}.kubevirt.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                    "clientConfig": {"url": f"https://127.0.0.1:{port}/{path}",
                                     "caBundle": base64.b64encode(authority.read_bytes()).decode()},
                    "rules": [{"apiGroups": ["kubevirt.io"], "apiVersions": ["v1"], "resources": [plural],
                               "operations": operations}]}

        version, vms, vmis = "admissionregistration.k8s.io/v1", "virtualmachines", "virtualmachineinstances"
        self.api.apply(resource(version, "MutatingWebhookConfiguration", "virt-api-mutator", webhooks=[
            webhook(f"{vms}-mutate", vms, "CREATE", "UPDATE"),
            webhook(f"{vmis}-mutate", vmis, "CREATE", "UPDATE"),
            webhook("migration-mutate-create", "virtualmachineinstancemigrations", "CREATE")]))
        self.api.apply(resource(version, "ValidatingWebhookConfiguration", "virt-api-validator", webhooks=[
            webhook(f"{vms}-validate", vms, "CREATE", "UPDATE"),
            webhook(f"{vmis}-validate-create", vmis, "CREATE"),
            webhook(f"{vmis}-validate-update", vmis, "UPDATE"),
            webhook("migration-validate-create", "virtualmachineinstancemigrations", "CREATE")]))


def _owner(item):
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], "name": item["metadata"]["name"],
            "uid": item["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
