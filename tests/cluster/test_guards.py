"""The chart's ValidatingAdmissionPolicies. No part of vmfit runs in these tests."""

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.install import CONTROLLER, NAMESPACE
from cluster.harness.objects import container, owner, pod, resource, vmi

RBAC = "rbac.authorization.k8s.io"


def controlled_by(instance, name="posing", **reference):
    item = pod(instance["metadata"]["namespace"], name=name)
    item["metadata"]["ownerReferences"] = [{**owner(instance), **reference}]
    return item


def binding(kind, namespace, name, role_namespace=None):
    """Gives the account all rights, in one namespace or in all."""
    return resource(f"{RBAC}/v1", kind, f"{namespace}-{name}", role_namespace,
                    roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
                    subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}])


def test_only_virt_controller_gives_a_pod_a_vmi_as_its_controller(api, namespace, kubevirt, chart, temporary):
    chart({"agent": {"enabled": True}})
    instance, launcher = kubevirt.start(vmi(namespace))
    posing = controlled_by(instance)

    assert "only virt-controller" in api.refusal(posing)
    for own in [pod(namespace), controlled_by(instance, "owned", controller=False),
                controlled_by(instance, "of-another-kind", kind="ReplicaSet")]:
        own["metadata"]["finalizers"] = ["example.com/keep"]
        created = api.create(own)
        with pytest.raises(ApiError, match="only virt-controller"):
            api.patch(created, {"metadata": {"ownerReferences": [owner(instance)]}})
        api.patch(created, {"metadata": {"finalizers": None}})
    with pytest.raises(ApiError, match="only virt-controller"):
        api.patch(launcher, {"metadata": {"ownerReferences": [{**owner(instance), "uid": "another"}]}})
    # The garbage collector does this to a launcher.
    api.patch(launcher, {"metadata": {"ownerReferences": [{**owner(instance), "blockOwnerDeletion": False}]}}, dry_run=True)

    temporary(binding("RoleBinding", namespace, "kubevirt-controller", namespace))
    namesake = api.impersonating(f"system:serviceaccount:{namespace}:kubevirt-controller")
    eventually(lambda: namesake.refusal(pod(namespace, name="plain")) is None)
    assert "only virt-controller" in namesake.refusal(posing)

    for home in ["openshift-cnv", "harvester-system"]:
        temporary(binding("ClusterRoleBinding", home, "kubevirt-controller"))
        controller = api.impersonating(f"system:serviceaccount:{home}:kubevirt-controller")
        eventually(lambda: controller.refusal(posing) is None)


@pytest.mark.parametrize("rescue", [False, True])
def test_the_controllers_token_resizes_only_what_the_controller_does(api, namespace, kubevirt, chart, rescue):
    chart({"resize": {"enabled": True}, "agent": {"enabled": rescue}, "rescue": {"enabled": rescue}})
    controller = api.impersonating(f"system:serviceaccount:{NAMESPACE}:{CONTROLLER}")
    small = {"cpu": "100m", "memory": "64Mi"}
    spec = {"containers": [container("compute", small), container("hook", small)],
            "initContainers": [container("console", small, restartPolicy="Always")]}
    launcher = kubevirt.controller.create({**controlled_by(api.create(vmi(namespace))), "spec": spec})
    look_alike = api.create({**pod(namespace, labels={"kubevirt.io": "virt-launcher"}), "spec": spec})

    def refusal(item, path, user=controller):
        patch = [{"op": "replace", "path": f"/spec/{path}/resources/requests/memory", "value": "128Mi"}]
        try:
            user.patch(item, patch, "resize", dry_run=True)
        except ApiError as error:
            return error.message
        return ""

    eventually(lambda: not refusal(launcher, "containers/0"))
    assert "only the launcher pods" in refusal(look_alike, "containers/0")
    assert not refusal(look_alike, "containers/0", api)
    for helper in ["containers/1", "initContainers/0"]:
        assert not refusal(launcher, helper) if rescue else "compute container" in refusal(launcher, helper)
