"""The chart, as the API server and Helm take it."""

import json

import pytest

from cluster.harness import Replica, eventually
from cluster.harness.install import CHART, CONFIGURATIONS, NAMESPACE, render
from cluster.harness.objects import resource, vm

WITHOUT_AGENT = {"agent": {"enabled": False}}
OWN_SECRET = {"certificate": {"source": "secret", "secretName": "mine",
                              "caBundle": "-----BEGIN CERTIFICATE-----"}}


def named(manifests, kind, name):
    return next(item for item in manifests if (item["kind"], item["metadata"]["name"]) == (kind, name))


def pod_spec(deployment):
    return deployment["spec"]["template"]["spec"]


def test_the_hooks_run_wherever_the_webhook_can(cluster):
    tolerations = [{"operator": "Exists"}]
    manifests = render(cluster, {"webhook": {"podSecurityContext": {"runAsUser": 7}, "tolerations": tolerations}})
    jobs = [pod_spec(item) for item in manifests if item["kind"] == "Job"]
    assert len(jobs) == 2 and all(job["securityContext"]["runAsUser"] == 7 and job["tolerations"] == tolerations for job in jobs)


def test_a_busy_node_has_time_to_answer_each_probe(cluster):
    manifests = render(cluster, {"agent": {"enabled": True}, "resize": {"enabled": True}})
    containers = [pod_spec(item)["containers"][0] for item in manifests if item["kind"] in ("Deployment", "DaemonSet")]
    assert [(each["livenessProbe"]["timeoutSeconds"], each["readinessProbe"]["timeoutSeconds"])
            for each in containers] == [(10, 5)] * 3


@pytest.mark.parametrize("values", [{}, OWN_SECRET, {"certificate": {"source": "cert-manager"}}])
def test_the_webhooks_pods_meet_the_restricted_standard(cluster, api, namespace, values):
    cluster.create_namespace(namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
    manifests = render(cluster, values)
    spec = {**pod_spec(named(manifests, "Deployment", "vmfit-webhook")), "serviceAccountName": "default"}

    created = api.create(resource("v1", "Pod", "webhook", namespace, spec=spec))

    assert created["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    verbs = {verb for item in manifests if item["metadata"]["name"] == "vmfit-webhook"
             for rule in item.get("rules", []) for verb in rule["verbs"]}
    assert verbs == {"list", "watch", "get", "patch"}


def test_cert_manager_is_told_the_secret_and_the_name_that_the_webhook_uses(cluster):
    manifests = render(cluster, {"certificate": {"source": "cert-manager"}})
    certificate = named(manifests, "Certificate", "vmfit-webhook")["spec"]
    (volume,) = [each for each in pod_spec(named(manifests, "Deployment", "vmfit-webhook"))["volumes"] if each["name"] == "tls"]

    assert certificate["secretName"] == volume["secret"]["secretName"]
    assert named(manifests, "Issuer", certificate["issuerRef"]["name"])
    for kind in CONFIGURATIONS:
        configuration = named(manifests, kind, "vmfit")
        service = configuration["webhooks"][0]["clientConfig"]["service"]
        assert certificate["dnsNames"] == [f"{service['name']}.{service['namespace']}.svc"]
        assert configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == (
            f"{NAMESPACE}/vmfit-webhook")


def test_the_gate_can_have_an_image_that_needs_no_pull_secret(cluster):
    private = {"image": {"repository": "private.example/vmfit", "tag": "1"}}
    for gate, expected in [("", "private.example/vmfit:1"), ("open.example/vmfit:1", "open.example/vmfit:1")]:
        manifests = render(cluster, {**private, "agent": {"enabled": True, "gateImage": gate}})
        (webhook,) = pod_spec(named(manifests, "Deployment", "vmfit-webhook"))["containers"]
        assert webhook["image"] == "private.example/vmfit:1" and f"--gate-image={expected}" in webhook["args"]


def test_check_is_told_the_settings_that_the_webhook_runs_with(cluster):
    manifests = render(cluster, {**WITHOUT_AGENT, "fitHelpers": False, "tenantOverhead": "2Gi",
                                 "image": {"architectures": ["amd64", "arm64"]}})
    flags = pod_spec(named(manifests, "Deployment", "vmfit-webhook"))["containers"][0]["args"]
    metadata = named(manifests, "MutatingWebhookConfiguration", "vmfit")["metadata"]

    assert metadata["labels"]["app.kubernetes.io/name"] == "vmfit"
    settings = {"agent": "false", "fit-helpers": "false", "tenant-overhead": "2Gi", "architectures": "amd64,arm64"}
    for name, value in settings.items():
        assert metadata["annotations"][f"vmfit.io/{name}"] == value and f"--{name}={value}" in flags


@pytest.mark.parametrize("setting, complaint", [
    ("tenantOverhead=2GB", "tenantOverhead"), ("webhook.replica=3", "replica"),
    ("certificate.source=secret", "secretName"), ("image.architectures={aarch64}", "architectures"),
    (r"webhook.nodeSelector.kubernetes\.io/arch=arm64", "asks for arm64 nodes, but image.architectures has only amd64")])
def test_a_mistaken_value_is_named(cluster, setting, complaint):
    result = cluster.helm("template", CHART, "--set", setting)
    assert result.returncode != 0 and complaint in result.stderr


def test_the_account_can_do_no_more_than_it_needs(api, chart):
    chart()

    def allowed(verb, group, kind, name="", namespace=""):
        attributes = {"verb": verb, "group": group, "resource": kind, "name": name, "namespace": namespace}
        review = resource("authorization.k8s.io/v1", "SubjectAccessReview", None, spec={
            "user": f"system:serviceaccount:{NAMESPACE}:vmfit-webhook", "resourceAttributes": attributes})
        return api.create(review)["status"]["allowed"]

    configurations = "admissionregistration.k8s.io", "mutatingwebhookconfigurations"
    eventually(lambda: allowed("patch", *configurations, "vmfit"))
    eventually(lambda: allowed("get", "", "secrets", "vmfit-webhook-self-issued", NAMESPACE))
    assert not allowed("patch", *configurations, "virt-api-mutator")
    assert not allowed("get", "", "secrets", "another", NAMESPACE)
    assert not allowed("create", "", "secrets", namespace=NAMESPACE)
    assert not allowed("patch", "", "pods")
    assert not allowed("list", "", "secrets")
    assert not allowed("patch", "kubevirt.io", "virtualmachineinstances")


def test_an_upgrade_keeps_the_certificate_and_the_paths_and_uninstalling_leaves_nothing(cluster, api, namespace, kubevirt):
    def helm(*arguments):
        result = cluster.helm(*arguments, "--namespace", NAMESPACE, stdin=json.dumps(WITHOUT_AGENT))
        assert result.returncode == 0, result.stderr

    def trust():
        clients = [api.get(kind, "vmfit")["webhooks"][0]["clientConfig"] for kind in CONFIGURATIONS]
        secret = api.get("Secret", "vmfit-webhook-self-issued", NAMESPACE)
        return secret["data"], [(client["caBundle"], client["service"]["path"]) for client in clients]

    instance, launcher = kubevirt.start(vm(namespace))
    helm("install", "vmfit", CHART, "--create-namespace", "--skip-crds", "--values", "-")
    try:
        flags = pod_spec(api.get("Deployment", "vmfit-webhook", NAMESPACE))["containers"][0]["args"]
        token = api.service_account_token(NAMESPACE, "vmfit-webhook")
        kubeconfig = cluster.write_kubeconfig("helm", token, NAMESPACE)
        replica = Replica(cluster, [*flags, f"--kubeconfig={kubeconfig}"])
        issued = eventually(trust, ignoring=[KeyError])
        replica.process.kill()

        helm("upgrade", "vmfit", CHART, "--values", "-", "--set", "webhook.timeoutSeconds=7")
        assert trust() == issued
    finally:
        helm("uninstall", "vmfit")

    for kind in (*CONFIGURATIONS, "ClusterRole", "ClusterRoleBinding", "Secret", "Deployment", "ValidatingAdmissionPolicy",
                 "ValidatingAdmissionPolicyBinding"):
        assert api.list(kind, labelSelector="app.kubernetes.io/name=vmfit") == []
    for item in (instance, launcher):
        metadata = api.get(item["kind"], item["metadata"]["name"], namespace)["metadata"]
        assert "deletionTimestamp" not in metadata
