"""`helm upgrade` over a running install. VMFIT_FORMER_CHART and VMFIT_FORMER name a real earlier chart and program."""

import json
import os
import re
import shutil

import pytest
import yaml

from cluster.harness import ROOT, VMFIT, ApiError, ControlPlane, agent, eventually, install, kubevirt_for
from cluster.harness.install import CHART, NAMESPACE
from cluster.harness.load import Load, set_ratio
from cluster.harness.network import Service
from cluster.harness.objects import GUARANTEED, policy, vm, vmi
from cluster.harness.pod_network import PodNetwork
from cluster.harness.release import Release
from cluster.harness.stage import NODES, Stage

MIB = 1 << 20
# With this failure policy the API server reports a lost request.
VALUES = {"agent": {"enabled": True}, "webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30, "drainSeconds": 2},
          "resize": {"enabled": True, "writeStatus": True, "deferredSeconds": 600, "guestSeconds": 600}}


@pytest.fixture
def cluster(tmp_path):
    """One of its own, in which Helm creates the CRDs."""
    with PodNetwork() as network, ControlPlane(tmp_path, pod_network=network) as control_plane:
        yield control_plane


@pytest.fixture
def former_chart(tmp_path):
    """Today's, less a section of values, a CRD and a column of another."""
    if "VMFIT_FORMER_CHART" in os.environ:
        return os.environ["VMFIT_FORMER_CHART"]
    chart = shutil.copytree(CHART, tmp_path / "former")
    for path in ("values.schema.json", "templates/monitoring.yaml", "crds/rescuerequests.yaml"):
        (chart / path).unlink()
    for path, edit in [("Chart.yaml", lambda chart: chart.update(version="0.0.1", appVersion="0.0.1")),
                       ("values.yaml", lambda values: values.pop("monitoring")),
                       ("crds/instancerecords.yaml", lambda crd: crd["spec"]["versions"][0]["additionalPrinterColumns"].pop())]:
        content = yaml.safe_load((chart / path).read_text())
        edit(content)
        (chart / path).write_text(json.dumps(content))
    return chart


def apply_crds_as_the_docs_say(cluster):
    flags = re.search(r"kubectl apply ([-a-z ]+) -f \S+/crds", (ROOT / "docs/install.md").read_text())[1].split()
    result = cluster.kubectl("apply", *flags, "-f", CHART / "crds")
    assert result.returncode == 0, result.stderr


def test_an_upgrade_loses_nothing_and_resizes_under_way_end_in_place(cluster, api, former_chart, monkeypatch):
    def use_program(path):
        for module in (install, agent):
            monkeypatch.setattr(module, "VMFIT", path)

    def start_agents():
        stage.host.stop_agents()
        for node in NODES:
            stage.host.start_agent(vmfit.manifests, node, "--sample-interval=1s")

    def stored():
        return {"certificates": api.get("Secret", "vmfit-webhook-self-issued", NAMESPACE)["data"], "bundles": vmfit.bundles(),
                "policies": [each["spec"] for each in api.list("OverheadPolicy")],
                "VMs": [(each.instance()["metadata"]["annotations"], each.record()["spec"], each.compute()) for each in machines]}

    use_program(os.environ.get("VMFIT_FORMER", VMFIT))
    namespace, attaching = cluster.create_namespace("tenant"), cluster.create_namespace("attaching")
    set_ratio(api, attaching, 2)
    kubevirt = kubevirt_for(cluster)
    vmfit = Release(cluster, former_chart, VALUES)
    api.create(policy("backup", memory={"perVM": "100Mi", "perVCPU": "10Mi"}))
    for replica in [vmfit.start_replica(), vmfit.start_controller()]:
        replica.wait_until_ready()

    with Service(vmfit), Stage(cluster, kubevirt) as stage:
        stage.vmfit = vmfit
        stage.configure()
        vmfit.wait_until_called()
        eventually(vmfit.leader)
        start_agents()
        machines = grown, deferred, ordered = [stage.run(vm(namespace, name, **GUARANTEED)) for name in "abc"]
        deferred.kubelet = "Deferred"
        ordered.launcher().behave(driver=False)
        grown.edit(sockets=4)
        deferred.edit("4Gi")
        ordered.edit("4Gi")
        grown.is_resized_in_place("2Gi", 4)
        deferred.wait_until(deferred.growth)
        ordered.wait_until(lambda: ordered.record().get("status") if ordered.record() else None)
        before = stored()
        assert deferred.hold() and ordered.hold()
        assert json.loads(grown.instance()["metadata"]["annotations"]["vmfit.io/ledger"])["growth"] == {"policy/backup": 20 * MIB}

        had_secret_paths = "/mutate" not in vmfit.paths().values()
        with Load(api, attaching, threads=1) as load:
            load.wait_for(5, "40M")
            apply_crds_as_the_docs_say(cluster)
            vmfit.upgrade(CHART, "--reset-then-reuse-values", "--set", "tenantOverhead=1Gi,rescue.enabled=true")
            use_program(VMFIT)
            vmfit.roll()
            start_agents()
            load.wait_for(5, "40M")
        # CHANGELOG.md says that the rollout which brings the secret paths loses requests.
        assert list(load.outcomes) == ["40M"] or not had_secret_paths
        eventually(lambda: vmfit.controllers[0].metric("vmfit_controller_leader"))
        assert stored() == before

        with pytest.raises(ApiError, match="1Gi"):
            api.create(vmi(namespace, "greedy", {"overhead.vmfit.io/cache": "2Gi"}), dry_run=True)
        deferred.kubelet = None
        ordered.launcher().behave(driver=True)
        grown.edit("4Gi")
        grown.is_resized_in_place("4Gi", 4)
        for machine in (deferred, ordered):
            machine.is_resized_in_place("4Gi", 2)
            assert len(machine.launcher().calls()) == 1
        assert deferred.growth() == ordered.growth()
        assert grown.growth()["limits.memory"] == deferred.growth()["limits.memory"] + 2 * (8 + 10) * MIB
        stage.clear()

        if "VMFIT_FORMER_CHART" not in os.environ:
            assert cluster.helm("rollback", "vmfit", "1", "--no-hooks", "--namespace", NAMESPACE).returncode == 0
            assert vmfit.bundles() == before["bundles"]
            with pytest.raises(AssertionError, match="missing property 'monitoring'"):
                vmfit.upgrade(CHART, "--reuse-values")


def test_the_schema_requires_each_value_that_an_older_release_may_lack():
    """`--reuse-values` leaves out the defaults of a newer chart, and a template would render a missing one as nothing."""
    def unrequired(values, schema, path):
        for key, value in values.items():
            inner = schema["properties"][key]
            is_section = isinstance(value, dict) and "properties" in inner
            is_setting = value and isinstance(value, (str, int)) and key != "priorityClassName"
            if (is_section or is_setting) and key not in schema.get("required", []):
                yield path + key
            if is_section:
                yield from unrequired(value, inner, f"{path}{key}.")

    values, schema = (yaml.safe_load((CHART / name).read_text()) for name in ("values.yaml", "values.schema.json"))
    assert list(unrequired(values, schema, "")) == []
