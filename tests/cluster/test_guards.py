"""The chart's ValidatingAdmissionPolicies and failure policy, which hold while no part of vmfit runs."""

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.install import CONFIGURATIONS, CONTROLLER, NAMESPACE
from cluster.harness.objects import attachment_pod, container, owner, pod, resource, vmi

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


@pytest.mark.parametrize("kind", CONFIGURATIONS)
def test_the_webhooks_token_changes_only_paths_and_bundles(api, chart, kind):
    vmfit = chart()
    webhook, configuration = api.impersonating(f"system:serviceaccount:{NAMESPACE}:vmfit-webhook"), api.get(kind, "vmfit")

    def put(path, value):
        return webhook.patch(configuration, [{"op": "add", "path": path, "value": value}], dry_run=True)

    eventually(lambda: put("/webhooks/0/clientConfig/caBundle", "YQ=="), ignoring=[ApiError])
    put("/webhooks/0/clientConfig/url", f"https://127.0.0.1:{vmfit.port}/mutate/other")
    for path, value in {"/webhooks/0/clientConfig/url": "https://127.0.0.1:1/mutate",
                        "/webhooks/0/clientConfig": {"service": {"namespace": "a", "name": "b"}},
                        "/webhooks/0/rules/0/resources": ["*"], "/webhooks/0/matchConditions": [],
                        "/webhooks/0/failurePolicy": "Fail", "/metadata/annotations": {"vmfit.io/agent": "true"},
                        "/webhooks/-": {**configuration["webhooks"][0], "name": "more.vmfit.io"}}.items():
        with pytest.raises(ApiError, match="only the paths and the caBundle"):
            put(path, value)


def test_with_fail_only_pods_that_vmfit_has_a_part_in_wait_for_it(api, namespace, chart, temporary):
    asking = {"limiting": {"vmfit.io/kata-remedies": "pod-limit"}, "passing": {"vmfit.io/kata-pass-overhead": "true"}}
    others = {"gvisor": {}, "kata": {}, "measured": {"vmfit.io/kata-vmm-memory": "200Mi"},
              "exempt": {"vmfit.io/kata": "false", **asking["limiting"]}}
    for name, annotations in {**asking, **others}.items():
        temporary(resource("node.k8s.io/v1", "RuntimeClass", name, annotations=annotations, handler=name))
    vmfit = chart({"webhook": {"failurePolicy": "Fail"}})
    importer = pod(namespace, labels={"app": "containerized-data-importer"})
    eventually(lambda: "failed calling webhook" in (api.refusal(importer) or ""))

    for name in others:
        assert api.refusal(pod(namespace, runtimeClassName=name)) is None
    for name in asking:
        assert "asks for a remedy" in api.refusal(pod(namespace, runtimeClassName=name))
    importer["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "cdi-deployment-1", "uid": "1", "controller": True}]
    assert api.refusal(importer) is None

    vmfit.start().settle()
    for name in asking:
        assert api.refusal(pod(namespace, runtimeClassName=name)) is None


def test_with_fail_helper_pods_do_not_wait_unless_they_are_fitted(api, namespace, chart):
    chart({"webhook": {"failurePolicy": "Fail"}, "fitHelpers": False})
    eventually(lambda: api.refusal(pod(namespace, labels={"kubevirt.io": "virt-launcher"})))
    assert api.refusal(attachment_pod(namespace)) is None
