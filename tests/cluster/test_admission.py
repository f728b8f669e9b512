"""What reaches the webhook, and what the API server stores afterwards."""

import json
from fractions import Fraction

import pytest

from cluster.harness import eventually
from cluster.harness.objects import (amount, attachment_pod, limit_range, pod, policy, resource, resources_of,
                                     vm, vmi)


def reviews(vmfit, path="/mutate"):
    return vmfit.metric("vmfit_webhook_requests_total", path=path)


def test_only_pods_of_virtual_machines_reach_the_webhook(api, namespace, install, temporary):
    temporary(resource("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox"))
    vmfit = install({"webhook": {"failurePolicy": "Fail"}})

    def reaches(**pod_fields):
        before = reviews(vmfit)
        api.create(pod(namespace, **pod_fields), dry_run=True)
        return reviews(vmfit) > before

    for labels in [None, {"app": "web"}, {"kubevirt.io": "virt-handler"}, {"kubevirt.io": ""}]:
        assert not reaches(labels=labels), labels
    for labels in [{"kubevirt.io": "virt-launcher"}, {"kubevirt.io": "hotplug-disk"},
                   {"kubevirt.io": "virt-exporter"}, {"app": "containerized-data-importer"}]:
        assert reaches(labels=labels), labels
    assert reaches(runtimeClassName="sandbox")


def test_status_writes_do_not_reach_the_webhook(api, namespace, kubevirt, install):
    instance, _ = kubevirt.start(vmi(namespace))
    vmfit = install({"webhook": {"failurePolicy": "Fail"}})
    before = reviews(vmfit), reviews(vmfit, "/validate")

    kubevirt.controller.patch(instance, {"status": {"reason": "Testing"}, "metadata": {"labels": {"a": "b"}}})
    assert (reviews(vmfit), reviews(vmfit, "/validate")) == before

    api.patch(instance, {"metadata": {"annotations": {"overhead.vmfit.io/backup": "64Mi"}}})
    assert reviews(vmfit) > before[0] and reviews(vmfit, "/validate") > before[1]


def test_without_vmfit_a_ratio_of_2_refuses_the_attachment_pod(api, namespace):
    api.create(limit_range(namespace, maxLimitRequestRatio={"memory": "2"}))
    refusal = eventually(lambda: api.refusal(attachment_pod(namespace)))
    assert "memory max limit to request ratio per Container is 2, but provided ratio is 40.0" in refusal


def test_the_attachment_pod_is_changed_by_the_least_that_fits(cluster, api, namespace, install):
    vmfit = install()
    untouched = api.create(attachment_pod(namespace))
    assert resources_of(untouched, "hotplug-disk") == resources_of(attachment_pod(namespace), "hotplug-disk")

    for index, ratio in enumerate(["1", "1.5", "2", "4"]):
        strict = cluster.create_namespace(f"{namespace}-{index}")
        api.create(limit_range(strict, maxLimitRequestRatio={"memory": ratio, "cpu": ratio}))
        vmfit.settle()
        fitted = resources_of(api.create(attachment_pod(strict)), "hotplug-disk")

        assert fitted["limits"] == {"cpu": "100m", "memory": "80M"}
        for name, step in [("cpu", "1m"), ("memory", "1Mi")]:
            least = amount(fitted["limits"][name]) / Fraction(ratio)
            assert least <= amount(fitted["requests"][name]) < least + amount(step), (ratio, name)


def test_fitting_can_be_switched_off(api, namespace, install):
    api.create(limit_range(namespace, maxLimitRequestRatio={"memory": "2"}))
    install({"fitHelpers": False})
    assert "provided ratio is 40.0" in api.refusal(attachment_pod(namespace))


@pytest.mark.parametrize("gates", [["ReservedOverheadMemlock"], []], ids=["in-the-vmi", "in-the-pod"])
def test_a_launcher_gets_a_policys_overhead_once(api, namespace, kubevirt, install, temporary, gates):
    kubevirt.configure(gates)
    temporary(policy("backup", memory={"perVM": "1Gi", "perVCPU": "16Mi"}))
    install()

    instance, launcher = kubevirt.start(vm(namespace, guest="2Gi", sockets=2))

    added = amount("1056Mi")
    assert amount(resources_of(launcher, "compute")["requests"]["memory"]) == amount("2324Mi") + added
    reserved = instance["spec"]["domain"]["memory"].get("reservedOverhead", {})
    assert amount(reserved.get("addedOverhead", 0)) == (added if gates else 0)
    machine = api.get("VirtualMachine", "db", namespace)
    assert "reservedOverhead" not in machine["spec"]["template"]["spec"]["domain"]["memory"]


def test_a_launchers_helpers_are_fitted(api, namespace, kubevirt, install):
    api.create(limit_range(namespace, min={"memory": "50M"}))
    install()
    _, launcher = kubevirt.start(vm(namespace))
    assert resources_of(launcher, "guest-console-log")["requests"]["memory"] == "50M"


def test_bad_requests_get_an_error_and_the_next_one_an_answer(namespace, install):
    vmfit = install()
    replica, (trusted,), paths = vmfit.replicas[0], vmfit.bundles(), vmfit.paths()

    def post(body, path=paths["pods.vmfit.io"], content_type="application/json"):
        connection = replica.connect(trusted)
        connection.request("POST", path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        return response.status, response.read().decode()

    def review(item, kind="Pod"):
        return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "CREATE", "kind": {"kind": kind}, "namespace": namespace,
            "object": item}})

    for body in ["", "{", "[]", "{}", "[" * 100_000, "[" + "0," * 4_000_000 + "0]", b'{"\xff":1}']:
        status, text = post(body)
        assert status == 400 and text.startswith("not an AdmissionReview"), body[:20]
    assert post(" " * (9 << 20))[0] == 413
    assert post(review(None), content_type="text/plain")[0] == 415

    launcher = {"metadata": {"labels": {"kubevirt.io": "virt-launcher"}}, "spec": {"containers": 7}}
    for path in paths.values():
        for body in [review(None), review({}), review(launcher),
                     review({"spec": []}, "VirtualMachineInstance"),
                     review({"metadata": {"annotations": {"a": "x" * (3 << 20)}}}, "VirtualMachine")]:
            status, text = post(body, path)
            response = json.loads(text)["response"]
            assert status == 200 and response["allowed"] and "patch" not in response, body[:300]
