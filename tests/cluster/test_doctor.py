"""`vmfit doctor` on the chart's objects, with the real webhook and controller. No controller manager runs their pods
here, so the tests write what it and the kubelets would report."""

import base64
import contextlib
import datetime
import json

import pytest
import yaml

from cluster.harness import ROOT, Installation, eventually, free_port
from cluster.harness.install import CONFIGURATIONS, CONTROLLER, NAMESPACE
from cluster.harness.kubelet import node
from cluster.harness.objects import condition, container, pod, policy, resource, vmi
from cluster.harness.pki import Authority

EVERYTHING = {"agent": {"enabled": True}, "resize": {"enabled": True, "writeStatus": True}, "rescue": {"enabled": True}}
HOLD = "kubevirt.io/testWorkloadUpdateMigrationAbortion"


def ago(**span):
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%S.000000Z")


def report_ready(api, name, ready=2):
    status = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": ready}
    api.patch(api.get("Deployment", name, NAMESPACE), {"status": status}, "status")


class Clinic(contextlib.ExitStack):
    """Whatever is made or changed through it is undone when it closes."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster, self.api = cluster, cluster.api

    def add(self, item, status=None):
        created = self.api.create(item)
        self.callback(self.api.delete, created, gracePeriodSeconds=0)
        return self.api.patch(created, {"status": status}, "status") if status else created

    def add_node(self, name, kubelet="v1.34.3"):
        self.add(node(name), {"nodeInfo": {"kubeletVersion": kubelet}})

    def add_agent(self, name, ready="True", **changes):
        template = self.api.get("DaemonSet", "vmfit-agent", NAMESPACE)["spec"]["template"]
        template["spec"]["containers"][0].update(changes)
        self.add(resource("v1", "Pod", f"agent-{name}", NAMESPACE, template["metadata"]["labels"],
                          spec={**template["spec"], "nodeName": name}), {"conditions": [condition("Ready", ready)]})

    def add_vm(self, namespace, name, annotations=None, **status):
        self.api.patch(self.add(vmi(namespace, name)),
                       {"metadata": {"annotations": annotations or {}}, "status": {"phase": "Running", **status}})

    def change(self, item, path, value):
        former = item
        for step in path.split("/")[1:]:
            former = former[int(step) if step.isdigit() else step]
        self.callback(self.api.patch, item, [{"op": "add", "path": path, "value": former}])
        self.api.patch(item, [{"op": "add", "path": path, "value": value}])

    def checks(self, *arguments):
        result = self.cluster.vmfit("doctor", "-o", "json", *arguments)
        assert result.stderr == ""
        return result.returncode, json.loads(result.stdout)["checks"]

    def finds(self, expected, *arguments, status=1):
        """Just these problems, each as "ID STATUS" and a part of its message and fix. The API server may lag."""
        def found():
            code, checks = self.checks(*arguments)
            problems = [each for each in checks if each["status"] not in ("ok", "skipped")]
            assert [f"{each['id']} {each['status']}" for each in problems] == [name for name, _ in expected], problems
            for each, (_, words) in zip(problems, expected):
                assert words in f"{each['message']}; {each['fix']}" and each["fix"]
            assert code == status
            return checks

        return {each["id"]: each for each in eventually(found)}


@pytest.fixture
def clinic(cluster, kubevirt):
    if kubevirt.real:
        pytest.skip("these VMIs get their status from the test, and virt-controller would write its own")
    with Clinic(cluster) as stack:
        yield stack


class TestWithEverythingOn:
    @pytest.fixture(scope="class")
    def vmfit(self, cluster, shared_kubevirt):
        installation = Installation(cluster, EVERYTHING)
        with Clinic(cluster) as stack:
            stack.callback(installation.remove)
            installation.start()
            for name in ("vmfit-webhook", CONTROLLER):
                report_ready(cluster.api, name)
            stack.add_node("doctor-a")
            stack.add_agent("doctor-a")
            yield installation

    @pytest.fixture(autouse=True)
    def migrating(self, vmfit, kubevirt):
        kubevirt.configure(update_methods=["LiveMigrate"])

    def test_a_healthy_cluster_is_clean_in_every_format_and_is_left_as_it_was(self, cluster, clinic, api, namespace):
        clinic.add_vm(namespace, "db", nodeName="doctor-a")
        clinic.add(policy("doctor", memory={"perVM": "64Mi"}))
        checks = clinic.finds([], "-n", namespace, status=0)
        assert [name for name, each in checks.items() if each["status"] != "ok"] == ["kata-profiles"]
        assert [each["metadata"]["name"] for each in api.list("VirtualMachineInstance", namespace)] == ["db"]

        text = cluster.vmfit("doctor").stdout.splitlines()
        assert text[0].endswith("in vmfit-system, with agent.enabled, resize.enabled, resize.writeStatus, rescue.enabled")
        assert [line.split()[1] for line in text if line.startswith("ok ")] == [
            name for name in checks if name != "kata-profiles"]
        assert max(map(len, text[1:])) <= 80 and text[-1] == "The cluster can do all that is switched on. 1 check did not apply."
        assert [each["id"] for each in yaml.safe_load(cluster.vmfit("doctor", "-o", "yaml").stdout)["checks"]] == list(checks)

    def test_kubevirts_settings_and_idle_policies_warn(self, clinic, kubevirt):
        kubevirt.configure(update_methods=["LiveMigrate", "Evict"])
        clinic.add(policy("typo", devices={"bindingPlugin": "vpda"}, memory={"perVM": "1Gi"}))
        clinic.add(policy("sriov", devices={"sriov": {}}, locksGuestMemory="Once"))
        warnings = [("policies warning", "no binding plugin named vpda"),
                    ("reserved-overhead warning", "add ReservedOverheadMemlock"),
                    ("update-methods warning", "remove Evict")]
        clinic.finds(warnings, status=0)
        clinic.finds(warnings, "--fail-on=warning")

    def test_a_kubevirt_that_cannot_resize_in_place(self, clinic, kubevirt, api):
        kubevirt.configure(version="v1.5.3", update_methods=["LiveMigrate"], vmRolloutStrategy="Stage")
        api.patch(api.get("KubeVirt", "kubevirt", "kubevirt"),
                  {"status": {"targetKubeVirtVersion": "v1.8.4", "targetDeploymentID": "2"}}, "status")
        clinic.finds([("kubevirt-release error", "never been tried"), ("kubevirt-release warning", "being upgraded to v1.8.4"),
                      ("rollout-strategy error", "to LiveUpdate")])

    def test_a_crd_that_helm_has_left_behind(self, clinic, api):
        definition = api.get("CustomResourceDefinition", "instancerecords.vmfit.io")
        clinic.change(definition, "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/pod/properties",
                      {"name": {"type": "string"}})
        clinic.finds([("crds error", "instancerecords.vmfit.io is out of date: it lacks v1alpha1 .spec.pod.")])

    def test_nodes_and_their_agents(self, clinic, namespace):
        for name, kubelet in {"bare": "v1.34.3", "ailing": "v1.34.3", "old": "v1.32.4"}.items():
            clinic.add_node(name, kubelet)
            clinic.add_vm(namespace, name, nodeName=name)
        clinic.add_agent("ailing", ready="False")
        clinic.add_agent("old", image="localhost/vmfit:0.0.1")
        clinic.finds([("pod-resize error", "too old to resize a pod on old;"),
                      ("agents error", "an agent on bare; widen image.architectures, or agent.nodeSelector"),
                      ("agents error", "not ready on ailing;"), ("agents warning", "on old; wait for")])

    def test_launchers_at_their_gates(self, clinic, namespace):
        def add(name, phase, state, labels):
            gate = {"name": "vmfit-gate", "image": "vmfit", "imageID": "", "ready": False, "restartCount": 0, "state": state}
            containers = [container("compute"), container("vmfit-gate")]
            clinic.add(pod(namespace, containers, {"kubevirt.io": "virt-launcher", **labels}, name),
                       {"phase": phase, "containerStatuses": [gate]})

        clinic.add(policy("gating", locksGuestMemory="Once"))

        def gated():
            annotations = clinic.api.create(vmi(namespace), dry_run=True)["metadata"].get("annotations", {})
            return json.loads(annotations.get("vmfit.io/ledger", "{}")).get("gated")

        eventually(gated)
        add("pulling", "Pending", {"waiting": {"reason": "ImagePullBackOff"}}, {})
        add("waiting", "Running", {"running": {"startedAt": ago(seconds=45)}},
            {"kubevirt.io/created-by": clinic.add(vmi(namespace))["metadata"]["uid"]})
        clinic.finds([("gated-pods error", f"ImagePullBackOff: {namespace}/pulling; set agent.gateImage"),
                      ("gated-pods warning", f"{namespace}/waiting")])

    def test_a_webhook_that_the_api_server_cannot_reach(self, clinic, api, vmfit):
        configuration = api.get(CONFIGURATIONS[0], "vmfit")
        path = vmfit.paths()["virtualmachineinstances.vmfit.io"]
        clinic.change(configuration, "/webhooks/0/clientConfig/url", f"https://127.0.0.1:{free_port()}{path}")
        clinic.finds([("webhook-reachable error", "came back untouched")])
        clinic.change(configuration, "/webhooks/0/failurePolicy", "Fail")
        checks = clinic.finds([("admission-policies error", "vmfit-kata"), ("webhook-reachable error", "connection refused")])
        assert path not in json.dumps(checks)

    def test_guards_that_are_missing(self, clinic, api, vmfit):
        clinic.change(api.get("ValidatingAdmissionPolicyBinding", "vmfit-launchers"), "/spec/validationActions", ["Warn"])
        gone = vmfit.manifest("ValidatingAdmissionPolicy", "vmfit-controller")
        clinic.callback(api.apply, gone)
        api.delete(gone)
        clinic.change(api.get(CONFIGURATIONS[1], "vmfit"), "/webhooks/1/clientConfig/url",
                      f"https://127.0.0.1:{vmfit.port}/scale")
        clinic.finds([("admission-policies error", "pose as a launcher"), ("admission-policies error", "resize any pod"),
                      ("webhook-paths warning", "path of scale.vmfit.io")])

    def test_a_later_webhook_that_vmfit_never_sees(self, clinic, api):
        configuration = api.get(CONFIGURATIONS[0], "vmfit")
        never = [{"name": "never", "expression": "false"}]
        webhook = {**configuration["webhooks"][1], "name": "sidecars.example.com", "matchConditions": never}
        clinic.add(resource(configuration["apiVersion"], CONFIGURATIONS[0], "zz-sidecars", webhooks=[webhook]))
        assert "called again" in clinic.finds([], status=0)["webhook-order"]["message"]
        clinic.change(configuration, "/webhooks/1/reinvocationPolicy", "Never")
        clinic.finds([("webhook-order error", "changes of zz-sidecars")])

    def test_the_documented_rights_suffice_and_less_is_unknown(self, cluster, clinic):
        code, checks = clinic.checks("--as=nobody")
        assert code == 2 and {each["id"] for each in checks if each["status"] != "unknown"} == {"kubernetes-release"}
        assert cluster.vmfit("doctor", "--as=nobody").stdout.count("may not list mutatingwebhookconfigurations") == 1

        page = (ROOT / "docs/doctor.md").read_text()
        for role in yaml.safe_load_all(page.split("```yaml\n")[1].split("```")[0]):
            clinic.add(role)
            clinic.add(resource(role["apiVersion"], role["kind"] + "Binding", "doctor", role["metadata"].get("namespace"),
                                roleRef={"kind": role["kind"], "name": role["metadata"]["name"]},
                                subjects=[{"kind": "User", "name": "ops"}]))
            if role["kind"] == "ClusterRole":
                clinic.finds([("webhook-reachable unknown", "may not create virtualmachineinstances in vmfit-system"),
                              ("serving-certificate unknown", "may not get secrets in vmfit-system")],
                             "--as=ops", "-n", NAMESPACE, status=2)
        clinic.finds([], "--as=ops", "-n", NAMESPACE, status=0)

    def test_holds_with_no_controller(self, clinic, vmfit, api, namespace):
        """The last of its class, because it ends the processes."""
        for each in vmfit.controllers + vmfit.replicas:
            each.process.kill()
        report_ready(api, CONTROLLER, 0)
        api.patch(vmfit.lease(), {"spec": {"renewTime": ago(minutes=10)}})
        clinic.add_vm(namespace, "db", {HOLD: "vmfit"},
                      conditions=[condition("HotMemoryChange", lastTransitionTime=ago(minutes=7))])
        held = clinic.finds([("webhook-reachable error", "untouched"), ("controller-replicas error", "0 of 2 replicas"),
                             ("controller-lease error", "last renewed 10 min ago"),
                             ("held-vms error", "vmfit release-holds")])["held-vms"]
        assert held["message"].startswith("1 VM held for 7 min") and held["objects"] == [f"{namespace}/db"]


def test_certificates_of_ones_own(clinic, chart, api, tmp_path):
    def store(pair):
        data = {"tls.crt": base64.b64encode(pair.cert.read_bytes()).decode()}
        api.patch(secret, {"data": data})

    authority, silent = Authority(tmp_path), ("webhook-reachable error", "untouched")
    chart({"certificate": {"source": "secret", "secretName": "tls", "caBundle": authority.cert.read_text()}}).give_paths()
    report_ready(api, "vmfit-webhook")
    clinic.finds([silent, ("serving-certificate error", "the Secret tls is missing")])
    secret = clinic.add(resource("v1", "Secret", "tls", NAMESPACE))
    store(Authority(tmp_path, "stranger").issue("forged", ["127.0.0.1"]))
    clinic.finds([silent, ("serving-certificate error", "its issuer is not in the caBundle")])
    store(authority.issue("misnamed", ["elsewhere.test"]))
    clinic.finds([silent, ("serving-certificate error", "it is not for 127.0.0.1")])
    store(authority.issue("right", ["127.0.0.1"]))
    assert clinic.finds([silent])["serving-certificate"]["message"].startswith("trusted, and good for 2")
    api.patch(api.get(CONFIGURATIONS[1], "vmfit"), [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
    clinic.finds([silent, ("ca-bundle error", "caBundle of check.vmfit.io;")])


def test_without_kubevirt_a_pod_is_the_probe(clinic, kubevirt, install, api, namespace):
    kubevirt.configure(gates=["ToBeConfiguredAfresh"])
    clinic.callback(kubevirt.configure)
    api.delete(api.get("KubeVirt", "kubevirt", "kubevirt"))
    api.patch(api.get("Namespace", namespace),
              {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": [namespace, NAMESPACE]}]}
    vmfit = install({"webhook": {"namespaceSelector": selector}})
    report_ready(api, "vmfit-webhook")
    checks = clinic.finds([], status=0)
    assert checks["webhook-reachable"]["message"].endswith(namespace) and "only Kata" in checks["kubevirt-release"]["message"]
    assert checks["agents"]["status"] == "skipped"
    vmfit.replicas[0].process.kill()
    clinic.finds([("webhook-reachable error", f"a pod in {namespace} came back untouched")])


def test_without_vmfit_and_without_a_cluster(cluster, clinic):
    clinic.finds([("installation error", "vmfit is not installed")])
    result = cluster.vmfit("doctor", f"--server=https://127.0.0.1:{free_port()}")
    assert (result.returncode, result.stdout) == (2, "") and "cannot reach the cluster" in result.stderr
