"""`vmfit top`, through the real API server's proxy to real agents."""

import csv
import fcntl
import io
import json
import os
import pty
import struct
import subprocess
import termios

import pytest
import yaml

from cluster.harness import VMFIT, eventually
from cluster.harness.install import NAMESPACE
from cluster.harness.measured import wait_until_measured
from cluster.harness.objects import policy, resource
from cluster.harness.pod_network import SILENT
from cluster.harness.process import clean_environment

MIB, GIB = 1 << 20, 1 << 30
# Of a launcher with two vCPUs: KubeVirt's terms, and the console log's request.
OVERHEAD, CONSOLE = 276 * MIB, 35_000_000
# For the gibibyte that the guest has yet to touch.
PAGE_TABLES = 1_073_742_000 // 512
# No test depends on how fast a loaded machine answers.
PATIENT = "--timeout=60s"


@pytest.fixture
def fleet(chart, measured):
    return measured(chart({"agent": {"enabled": True}}))


def top(cluster, *arguments, **options):
    return cluster.vmfit("top", PATIENT, *arguments, **options)


def items(result):
    return {item["name"]: item for item in json.loads(result.stdout)["items"]}


def watching(cluster, *arguments, **options):
    return subprocess.Popen([VMFIT, "top", PATIENT, "--watch", "--interval=1s", *arguments],
                            env=clean_environment(KUBECONFIG=str(cluster.kubeconfig), NO_COLOR="1"), **options)


def test_vms_of_all_nodes_come_riskiest_first_in_every_format(cluster, fleet, namespace, temporary):
    temporary(policy("locks", locksGuestMemory="Once", selector={"matchLabels": {"locks": "yes"}}))
    fleet.add_vm(namespace, "roomy", "node-a", limited=True)
    fleet.add_vm(namespace, "unlimited", "node-a")
    fleet.add_vm(namespace, "tight", "node-a", overhead=260 * MIB, limited=True)
    pod = fleet.add_vm(namespace, "doomed", "node-b", overhead=300 * MIB, limited=True, labels={"app": "db"})
    fleet.add_vm(namespace, "router", "node-b", lock_limit=64 * MIB, labels={"locks": "yes"})
    fleet.add_vm(cluster.create_namespace(namespace + "-other"), "neighbour", "node-b", kills=1)
    agents = [fleet.add_agent(node) for node in ("node-a", "node-b")]
    for agent in agents:
        wait_until_measured(agent, 3)
    eventually(lambda: "vmfit_vm_lock_needed_bytes{" in agents[1].get("/metrics"))

    result = eventually(lambda: (done := top(cluster, "-n", namespace, "-o", "json")).returncode == 1 and done)

    assert [(name, item["risk"]) for name, item in items(result).items()] == [
        ("doomed", "over-limit"), ("router", "lock-low"), ("tight", "tight"), ("roomy", "ok"), ("unlimited", "ok")]
    assert items(result)["doomed"] == {
        "namespace": namespace, "name": "doomed", "pod": pod["metadata"]["name"], "node": "node-b", "runtime": "kubevirt",
        "risk": "over-limit", "guestBytes": 2 * GIB, "guestResidentBytes": GIB,
        "overheadReservedBytes": OVERHEAD + CONSOLE, "overheadUsedBytes": 300 * MIB,
        "roomUnderLimitBytes": OVERHEAD - 300 * MIB - PAGE_TABLES,
        "roomUnderRequestBytes": OVERHEAD + CONSOLE - 300 * MIB - PAGE_TABLES,
        "lockLimitBytes": 0, "lockNeededBytes": None, "lockedBytes": 0, "oomKills": 0}
    assert yaml.safe_load(top(cluster, "-n", namespace, "-o", "yaml").stdout)["items"] == list(items(result).values())
    rows = list(csv.DictReader(io.StringIO(top(cluster, "-n", namespace, "-o", "csv").stdout)))
    assert [row["roomUnderLimitBytes"] for row in rows] == [str(each["roomUnderLimitBytes"]) for each in items(result).values()]
    assert top(cluster, "-n", namespace).stdout.splitlines()[:3] == [
        "NAME       GUEST  RESERVED   USED      ROOM      LOCK  RISK",
        "doomed       2Gi     309Mi  300Mi     -26Mi         -  over-limit",
        "router       2Gi     309Mi  100Mi  no limit  64Mi<3Gi  lock-low"]

    def listed(*arguments):
        return items(top(cluster, *arguments, "-o", "json"))

    assert list(listed("-n", namespace, "-l", "app=db")) == ["doomed"]
    assert list(listed("-n", namespace, "--node", "node-a")) == ["tight", "roomy", "unlimited"]
    assert listed("-A")["neighbour"]["risk"] == "oom-killed"
    assert listed("nodes", "-n", namespace)["node-a"]["overheadUsedBytes"] == 460 * MIB
    assert [(each["vms"], each["atRisk"]) for each in listed("ns", namespace, namespace + "-other").values()] == [(5, 3), (1, 1)]
    assert top(cluster, "vm/roomy", "-n", namespace).returncode == 0
    assert list(listed("pod/" + listed("-n", namespace)["roomy"]["pod"], "-n", namespace)) == ["roomy"]
    absent = top(cluster, "vm/roomy", "vm/absent", "-n", namespace)
    assert absent.returncode == 2 and "roomy" in absent.stdout and "no readings of absent" in absent.stderr


def test_nodes_without_readings_are_named_and_their_vms_are_unknown(cluster, fleet, namespace):
    for node in ("fine", "refusing", "pending", "idle", "agentless"):
        fleet.add_vm(namespace, f"on-{node}", node)
    refusing = fleet.add_agent_pod("refusing", None)
    fleet.add_agent_pod("pending", None, phase="Pending")
    fleet.add_agent_pod("fine", None, phase="Failed")  # the one before the present one
    fleet.add_agent("idle", sampling="0s")
    wait_until_measured(fleet.add_agent("fine", sampling="1s"), 1)

    result = top(cluster, "-n", namespace, "-o", "json")

    problems = {each["node"]: each["problem"] for each in json.loads(result.stdout)["unreachable"]}
    assert result.returncode == 2 and set(problems) == {"refusing", "pending", "idle"}
    assert problems["pending"] == "its pod is Pending" and "sampleSeconds=0" in problems["idle"]
    assert f"no readings from refusing (agent {refusing['metadata']['name']})" in result.stderr
    assert {name: (item["risk"], item["overheadUsedBytes"]) for name, item in items(result).items()} == {
        "on-fine": ("ok", 100 * MIB),
        **{f"on-{node}": ("unknown", None) for node in ("refusing", "pending", "idle", "agentless")}}
    text = top(cluster, "-n", namespace).stdout
    assert "No readings from 3 of 4 nodes:" in text and "100Mi+ used" in text
    assert [top(cluster, name, "-n", namespace).returncode for name in ("vm/on-fine", "vm/on-refusing")] == [0, 2]


def test_agents_are_asked_at_once_and_one_that_never_answers_is_given_up(cluster, fleet, namespace):
    nodes = [f"hung-{n}" for n in range(3)]
    for node in nodes:
        fleet.add_agent_pod(node, SILENT)

    result = top(cluster, "nodes", "-n", namespace, "--timeout=300ms", "-o", "json")

    assert [(each["node"], each["problem"]) for each in json.loads(result.stdout)["unreachable"]] == [
        (node, "no answer within 0.3s") for node in nodes]
    assert [(each["risk"], each["vms"], each["guestBytes"]) for each in items(result).values()] == [("unknown", None, None)] * 3

    before = cluster.pod_network.held
    with watching(cluster, "--timeout=1h") as process:
        try:
            eventually(lambda: cluster.pod_network.held >= before + len(nodes))
        finally:
            process.kill()


def test_the_charts_role_is_what_it_takes(cluster, api, fleet, namespace, temporary):
    fleet.add_vm(namespace, "db", "node-a")
    wait_until_measured(fleet.add_agent("node-a", sampling="1s"), 1)

    def grant(role):
        temporary(resource("rbac.authorization.k8s.io/v1", "RoleBinding", role, NAMESPACE,
                           roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
                           subjects=[{"kind": "User", "name": "operator"}]))

    def as_operator():
        return top(cluster, "-n", namespace, "--as=operator", "-o", "json")

    refused = as_operator()
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "may not list pods in vmfit-system" in refused.stderr and "--role=vmfit-top" in refused.stderr

    temporary(resource("rbac.authorization.k8s.io/v1", "Role", "viewer", NAMESPACE,
                       rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]))
    grant("viewer")
    eventually(lambda: "may not get the Secret vmfit-metrics in vmfit-system" in as_operator().stderr)
    api.patch(api.get("Role", "viewer", NAMESPACE),
              [{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}}])
    eventually(lambda: "may not get pods/proxy in vmfit-system" in as_operator().stderr)

    grant("vmfit-top")
    assert list(items(eventually(lambda: (done := as_operator()).returncode == 0 and done))) == ["db"]


def test_without_agents_it_says_how_to_get_them(cluster):
    result = top(cluster, "-A")

    assert result.returncode == 2 and "agent.enabled=true" in result.stderr


def test_a_watch_follows_changes_and_fits_its_terminal(cluster, fleet, namespace):
    pod = fleet.add_vm(namespace, "a-name-that-is-much-too-long-for-eighty-columns-0042", "node-a", limited=True)
    for n in range(12):
        fleet.add_vm(namespace, f"vm-{n}", "node-a")
    wait_until_measured(fleet.add_agent("node-a"), 13)
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 14, 80, 0, 0))
    os.set_blocking(reader, False)
    shown = bytearray()

    def screen_with(word):
        shown.extend(os.read(reader, 65536))
        return next((each for each in shown.decode(errors="replace").split("\x1b[H\x1b[J")[:-1] if word in each), None)

    with watching(cluster, "-n", namespace, stdout=terminal) as process:
        try:
            eventually(lambda: screen_with("100Mi"), ignoring=[BlockingIOError])
            fleet.charge(pod, GIB + 400 * MIB)
            lines = eventually(lambda: screen_with("over-limit"), ignoring=[BlockingIOError]).splitlines()
        finally:
            process.kill()
            os.close(reader)
            os.close(terminal)

    assert len(lines) == 13 and max(map(len, lines)) <= 80
    assert lines[2].startswith("a-name-") and "…" in lines[2] and "-0042" in lines[2] and "and 6 more" in lines
