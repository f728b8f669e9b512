"""KubeVirt for the tests: the real virt-api and virt-controller, or a stand-in for them."""

import base64
import json
import os
import re
import shutil
import socket
import time
from pathlib import Path

from .api import ApiError
from .launcher_pod import launcher_of
from .objects import resource
from .process import eventually, free_port
from .virt_controller import instance_of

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


def admission_webhook(port, authority, path, plural, *operations, group="kubevirt.io"):
    return {"name": f"{path}.kubevirt.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/{path}",
                             "caBundle": base64.b64encode(authority.read_bytes()).decode()},
            "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "resources": [plural],
                       "operations": operations}]}


def kubevirt_for(cluster):
    """The real one if VMFIT_KUBEVIRT_BIN names its folder."""
    folder = os.environ.get("VMFIT_KUBEVIRT_BIN")
    return RealKubeVirt(cluster, folder) if folder else StandInKubeVirt(cluster)


def submit(api, item, validation="Strict"):
    """Creates it, with unknown fields refused as by kubectl. Returns the message if that or virt-api refuses it."""
    try:
        api.request("POST", api.path(item["kind"], namespace=item["metadata"].get("namespace")), item, fieldValidation=validation)
    except ApiError as error:
        if "unknown field" in error.message or "denied the request" in error.message:
            return error.message
        raise
    return None


def scalable(definition):
    definition["spec"]["versions"][0]["subresources"]["scale"] = {
        "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    return definition


POOLS = scalable(minimal_definition("pool.kubevirt.io", "v1beta1", "VirtualMachinePool", status=True))
REPLICA_SETS = scalable(minimal_definition("kubevirt.io", "v1", "VirtualMachineInstanceReplicaSet", status=True))


class KubeVirt:
    """What both kinds share. `controller` makes requests as virt-controller's account."""

    def __init__(self, cluster, definitions, version=VERSION):
        self.api, self.version = cluster.api, version
        self.series = tuple(map(int, version[1:].split(".")[:2]))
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

    def configure(self, gates=(), version=None, update_methods=(), **configuration):
        """Replaces the KubeVirt object's configuration. `version` changes only what its status claims."""
        configuration["developerConfiguration"] = {"featureGates": list(gates),
                                                   **configuration.get("developerConfiguration", {})}
        version, spec = version or self.version, {"configuration": configuration}
        if update_methods:
            spec["workloadUpdateStrategy"] = {"workloadUpdateMethods": list(update_methods)}
        if self._configured == (spec, version):
            return False
        self._configured, self.configuration, self.update_methods = (spec, version), configuration, update_methods
        item = self.api.apply(resource("kubevirt.io/v1", "KubeVirt", "kubevirt", NAMESPACE, spec=spec))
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
    """A stand-in for virt-api and virt-controller 1.9.0. By itself it acts only in `start`; `Nodes` plays
    the rest. A VM needs `memory.guest` and a whole CPU topology."""

    real = False

    def __init__(self, cluster):
        sized = "instancetype.kubevirt.io", "v1beta1"
        super().__init__(cluster, [
            POOLS, REPLICA_SETS,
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
            created = self.controller.create(instance_of(created, created["spec"]["template"]["spec"]))
        self.controller.create(self.launcher_of(created))

    launcher_of = staticmethod(launcher_of)


class RealKubeVirt(KubeVirt):
    """virt-api and virt-controller from `folder`, with the CRDs in its `crds`. Their release is
    VMFIT_KUBEVIRT_VERSION, or else the end of the folder's name. Without `Nodes` a VMI stays in the phase Scheduling."""

    real = True

    def __init__(self, cluster, folder, controller_flags=()):
        folder = Path(folder)
        definitions = {each["metadata"]["name"]: each for each in
                       [POOLS, REPLICA_SETS, *(json.loads(path.read_text()) for path in folder.glob("crds/*.json"))]}
        named = re.search(r"\d+\.\d+\.\d+$", os.environ.get("VMFIT_KUBEVIRT_VERSION", folder.resolve().name))
        super().__init__(cluster, definitions.values(), f"v{named[0]}" if named else VERSION)
        # Both programs reload these, and log that, at every write in their folder. Beside the logs they would never stop.
        quiet = cluster.folder / "kubevirt-certificates"
        quiet.mkdir()
        cert, key = (shutil.copy(path, quiet) for path in (cluster.serving.cert, cluster.serving.key))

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
              "--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=9m",  # outlasts a restart
              *controller_flags)

    def configure(self, *arguments, **options):
        if super().configure(*arguments, **options):
            time.sleep(0.5)  # neither program shows when it has seen the change

    def _register(self, port, authority):
        def webhook(*arguments, **options):
            return admission_webhook(port, authority, *arguments, **options)

        evictions = {**webhook("pod-eviction-validate", "pods/eviction", "*", group=""), "sideEffects": "NoneOnDryRun"}
        version, vms, vmis = "admissionregistration.k8s.io/v1", "virtualmachines", "virtualmachineinstances"
        self.api.apply(resource(version, "MutatingWebhookConfiguration", "virt-api-mutator", webhooks=[
            webhook(f"{vms}-mutate", vms, "CREATE", "UPDATE"),
            webhook(f"{vmis}-mutate", vmis, "CREATE", "UPDATE"),
            webhook("migration-mutate-create", "virtualmachineinstancemigrations", "CREATE")]))
        self.api.apply(resource(version, "ValidatingWebhookConfiguration", "virt-api-validator", webhooks=[
            evictions,
            webhook(f"{vms}-validate", vms, "CREATE", "UPDATE"),
            webhook(f"{vmis}-validate-create", vmis, "CREATE"),
            webhook(f"{vmis}-validate-update", vmis, "UPDATE"),
            webhook("migration-validate-create", "virtualmachineinstancemigrations", "CREATE")]))
