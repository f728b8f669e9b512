"""`fit`, held to `check`: each answer is written into the manifests and checked, and so is one step more."""
import copy
import random
from fractions import Fraction

import pytest
import yaml

from cli.manifests import GI, HOTPLUGGED, MI, gpus, kubevirt, limit_range, node, occupant, pool, quota, resource, typed_vm, vm

CASES = 40  # for each seed, in namespaces of their own
OOM_RISKS = ("overhead-too-low", "pinned-memory-overcommitted", "kata-guest-exceeds-cgroup", "kata-guest-too-small")
IMPORTED = {"dataVolumeTemplates": [{"metadata": {"name": "root"}, "spec": {"source": {"blank": {}}}}]}


def fit(vmfit, *objects, flags=()):
    return vmfit.on("fit", objects, flags)


def kata_class(memory):
    return resource("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata-qemu-runtime-rs",
                    overhead={"podFixed": {"cpu": "250m", "memory": memory}})


def sandbox(limit="2Gi", request="2Gi"):
    app = {"name": "app", "resources": {"requests": {"memory": request}, "limits": {"cpu": "1", "memory": limit}}}
    return resource("apps/v1", "Deployment", "vm", "tenant",
                    spec={"template": {"spec": {"runtimeClassName": "kata", "containers": [app]}}})


def any_workload(rng):
    size = rng.choice([1, 2, 6, 16, 48])
    guest = f"{size}Gi"
    extras = {"template": rng.choice([{}, {}, {"evictionStrategy": "LiveMigrate"}, HOTPLUGGED])}
    plain = {"cpu": {"cores": rng.choice([1, 4])}, "spec": rng.choice([{}, {}, IMPORTED]), **extras}
    return rng.choice([
        vm(guest=guest, **plain),
        vm(guest=None, resources={"requests": {"memory": guest}}, **plain),
        vm(guest=guest, resources={"requests": {"memory": f"{size * 512}Mi"}}, **plain),
        vm(guest=guest, resources={"limits": {"memory": f"{size * 1024 + 256}Mi"}}, **plain),
        vm(guest=guest, memory={"maxGuest": "50Gi"}, **plain),
        vm(guest=guest, memory={"hugepages": {"pageSize": "1Gi"}}, **plain),
        vm(guest=guest, devices=gpus(), **plain),
        pool(rng.choice([2, 3]), vm(guest=guest, **plain)),
        typed_vm(rng.choice(["u1.small", "u1.xlarge", "o1.medium"]), **extras),
        sandbox(guest, rng.choice([guest, "512Mi"]))])


def into(namespace, objects):
    for each in objects:
        each["metadata"]["namespace"] = namespace
    return objects


def any_namespace(rng, name):
    """The last object is the one asked about."""
    hard = {rng.choice(["requests.memory", "limits.memory"]): f"{rng.randrange(12_000, 90_000)}Mi",
            **rng.choice([{}, {}, {"requests.cpu": "2"}, {"pods": "5"}, {"hugepages-1Gi": "20Gi"}])}
    used = rng.choice([None, {key: "1" for key in hard}])
    ranges = rng.choice([[], [], [limit_range("Pod", min={"memory": "5Gi"})],
                         [limit_range(max={"memory": "20Gi"})]])
    neighbour = vm("neighbour", "2Gi", template=rng.choice([{}, {"evictionStrategy": "LiveMigrate"}, HOTPLUGGED]))
    neighbours = [neighbour] if not ranges and rng.random() < 0.7 else []
    return into(name, [quota(hard, used), *ranges, *neighbours, any_workload(rng)])


def any_cluster(rng):
    return [kubevirt(rng.choice(["v1.6.3", "v1.7.4", "v1.9.0"])), kata_class("320Mi")]


def edited(workload, edits):
    workload = copy.deepcopy(workload)
    spec = workload["spec"].get("virtualMachineTemplate", workload)["spec"]
    for field, value in edits.items():
        first, *middle, last = field.split(".")
        place = spec["template"]["spec"]
        place = spec[first] if first == "instancetype" else place.get(first) or place["containers"][0]
        for key in middle:
            place = place.setdefault(key, {})
        place[last] = value
    return workload


def amount(text):
    digits = text.rstrip("mkKMGTi")
    scale = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 1024, "Mi": MI, "Gi": GI}
    return int(digits) * scale[text[len(digits):]]


def one_step_more(workload, largest):
    """Sizes that were tied to the guest move with it, and an overcommitted request keeps its share."""
    edits = largest["edits"]
    if "instancetype.name" in edits:
        return {"instancetype.name": largest["next"]}
    size = amount(edits.get("domain.memory.guest") or edits["containers[app].resources.limits.memory"])
    following = amount(largest["next"])
    assert following - size in (2 * MI, GI)
    more = {field: amount(value) + following - size for field, value in edits.items()}
    for field in edits:
        if amount(edits[field]) < size:
            spec = workload["spec"]["template"]["spec"]
            if "domain" in spec:
                share = Fraction(1, 2)
            else:
                share = Fraction(512 * MI, amount(spec["containers"][0]["resources"]["limits"]["memory"]))
            more[field] = -(-following * share // MI) * MI
    return {field: str(value) for field, value in more.items()}


def with_replicas(workload, replicas):
    if workload["kind"] == "VirtualMachine":
        return into(workload["metadata"]["namespace"], [pool(replicas, workload)])[0]
    return {**workload, "spec": {**workload["spec"], "replicas": replicas}}


def failing(vmfit, cluster, cases, migrate, warnings=()):
    """The namespaces in which `check` faults any workload. That one blocks a drain has nothing to do with room."""
    done = vmfit.check(*cluster, *(each for objects in cases.values() for each in objects), flags=["--ignore=blocks-drain"])
    assert done.json["summary"]["checked"] >= len(cases) and done.status != 2, done.err
    return {each["object"]["namespace"] for each in done.findings
            if each["severity"] == "error" or each["rule"] in warnings or (migrate and each["phase"] == "migration")}


@pytest.fixture(params=[0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def fitted(request, vmfit):
    rng = random.Random(request.param)
    cluster, migrate = any_cluster(rng), request.param % 2 == 1
    cases = {f"case-{i}": any_namespace(rng, f"case-{i}") for i in range(CASES)}
    done = fit(vmfit, *cluster, *(each for objects in cases.values() for each in objects),
               flags=["--migrate"] * migrate)
    items = {each["namespace"]: each for each in done.json["items"] if each["name"] != "neighbour"}

    def faults(variants, warnings=()):
        assert len(variants) >= 3, "too few cases of this kind"
        return failing(vmfit, cluster, {name: [*cases[name][:-1], each] for name, each in variants.items()}, migrate, warnings)
    return {name: objects[-1] for name, objects in cases.items()}, items, faults


def test_a_workload_fits_exactly_when_check_passes(fitted):
    workloads, items, faults = fitted
    assert faults(workloads) == {name for name, item in items.items() if not item["fits"]}


def test_the_largest_guest_passes_check_and_one_step_more_fails(fitted):
    workloads, items, faults = fitted
    answers = {name: item["largest"] for name, item in items.items() if item["largest"]["next"]}
    assert len(answers) > CASES / 3
    assert faults({name: edited(workloads[name], each["edits"]) for name, each in answers.items()}, OOM_RISKS) == set()
    assert faults({name: edited(workloads[name], one_step_more(workloads[name], each))
                   for name, each in answers.items()}, OOM_RISKS) == set(answers)


def test_the_count_passes_check_and_one_more_fails(fitted):
    workloads, items, faults = fitted
    counts = {name: item["count"]["replicas"] for name, item in items.items()}
    assert faults({name: with_replicas(workloads[name], count) for name, count in counts.items() if count}) == set()
    assert faults({name: with_replicas(workloads[name], count + 1) for name, count in counts.items()}) == set(counts)


@pytest.mark.parametrize("seed", range(4))
def test_the_quota_needed_passes_check_and_any_less_fails(vmfit, seed):
    rng = random.Random(seed)
    cluster, migrate = any_cluster(rng), seed % 2 == 1
    sets = {f"case-{i}": into(f"case-{i}", [any_workload(rng) for _ in range(3)]) for i in range(CASES)}
    for objects in sets.values():
        for index, each in enumerate(objects):
            each["metadata"]["name"] = f"vm-{index}"
    everything = [each for objects in sets.values() for each in objects]
    needs = fit(vmfit, *cluster, *everything, flags=["--only", "quota"] + ["--migrate"] * migrate).json["quotas"]
    sound = set(sets) - failing(vmfit, cluster, sets, migrate)
    assert len(sound) > CASES / 3

    def under(change):
        return failing(vmfit, cluster, {each["namespace"]: [*into(each["namespace"], [quota(change(each["hard"]))]),
                                                            *sets[each["namespace"]]]
                                        for each in needs if each["namespace"] in sound}, migrate)
    assert under(lambda hard: hard) == set()
    for key, least in [("requests.memory", 1000), ("requests.cpu", 1), ("pods", 1000)]:
        assert under(lambda hard: {**hard, key: f"{int(amount(hard[key]) * 1000) - least}m"}) == sound, key


def test_a_narrow_range_between_a_minimum_and_a_quota_is_found(vmfit):
    item = fit(vmfit, limit_range("Pod", min={"memory": "10000Mi"}), quota({"requests.memory": "10004Mi"}),
               vm(resources={"limits": {"memory": "4Gi"}})).item
    assert not item["fits"] and 10000 * MI <= item["largest"]["requestBytes"] <= 10004 * MI


def test_a_larger_neighbour_keeps_its_room_to_migrate(vmfit):
    objects = [quota({"requests.memory": "40Gi"}), vm("large", "16Gi"), vm()]
    largest = fit(vmfit, *objects, flags=["vm/vm", "--migrate"]).item["largest"]
    assert 6 * GI < largest["guestBytes"] < 8 * GI and "migration pod of large" in largest["obstacle"]["message"]


def test_a_running_vm_is_not_charged_twice(vmfit):
    hard = {"requests.memory": "20Gi"}
    alone = fit(vmfit, quota(hard), vm()).item
    running = fit(vmfit, quota(hard, {"requests.memory": str(alone["requestBytes"])}), vm(status={"ready": True})).item
    assert running["largest"]["edits"] == alone["largest"]["edits"] and running["count"]["replicas"] == 4


def test_nodes_bound_the_guest_as_in_check_and_the_count_by_their_sum(vmfit):
    nodes = [node("large", "64Gi"), node("small", "16Gi")]
    for flags, count, most in [([], 14 + 3, 64 * GI), (["--migrate"], 14 + 3 - 1, 16 * GI)]:
        item = fit(vmfit, *nodes, vm(), flags=flags).item
        assert item["count"]["replicas"] == count
        assert most - 2 * MI < item["largest"]["requestBytes"] <= most
        for edits, rules in [(item["largest"]["edits"], []),
                             (one_step_more(vm(), item["largest"]), ["node-too-small"])]:
            assert [rule for rule, _, phase in vmfit.check(*nodes, edited(vm(), edits)).verdicts
                    if phase == ("migration" if flags else "start")] == rules
    assert fit(vmfit, *nodes, vm(), flags=["--node", "small"]).item["count"]["replicas"] == 3


def test_the_pods_in_files_take_room_with_or_without_free(vmfit):
    for flags in [[], ["--free"]]:
        assert fit(vmfit, node("a", "16Gi"), occupant("hog", "a", "6Gi"), vm(), flags=flags).item["count"]["replicas"] == 2


def test_a_lone_node_says_nothing_of_where_to_migrate(vmfit):
    def assumes(*nodes):
        return any("second node" in each for each in fit(vmfit, *nodes, vm(), flags=["--migrate"]).json["assumptions"])

    assert assumes(node("a", "8Gi")) and not assumes(node("a", "8Gi"), node("b", "8Gi"))


def test_the_helper_settings_that_it_prints_pass_check(vmfit):
    objects = [limit_range(maxLimitRequestRatio={"memory": "1500m"}),
               vm(template=HOTPLUGGED, spec=IMPORTED, resources={"limits": {"memory": "4Gi"}})]
    done = fit(vmfit, kubevirt(), *objects)
    assert done.status == 1 and done.item["largest"]["guestBytes"] is None
    support = [{"type": each["type"], "resources": each["resources"]} for each in done.json["supportContainerResources"]]
    [worker] = done.json["cdiPodResourceRequirements"]
    cdi = resource("cdi.kubevirt.io/v1beta1", "CDI", "cdi",
                   spec={"config": {"podResourceRequirements": worker["resources"]}})
    assert vmfit.check(kubevirt(supportContainerResources=support), cdi, *objects).status == 0


def test_the_class_overhead_that_it_prints_passes_check(vmfit):
    def go_runtime(memory):
        return {**kata_class(memory), "handler": "kata-qemu"}
    done = fit(vmfit, go_runtime("160Mi"), sandbox())
    [needed] = [each["neededBytes"] for each in done.json["runtimeClasses"]]
    assert done.status == 1 and vmfit.check(go_runtime(str(needed)), sandbox()).findings == []


def test_a_question_needs_no_file_and_no_cluster(vmfit):
    asked = vmfit("fit", "--instancetype", "u1.small", "--quota", "limits.memory=64Gi", "-o", "json").item
    written = fit(vmfit, quota({"limits.memory": "64Gi"}), typed_vm("u1.small")).item
    assert asked["count"]["replicas"] == written["count"]["replicas"] == 13
    assert asked["largest"]["instancetype"] == written["largest"]["instancetype"] == "u1.xlarge"
    stepped = vmfit("fit", "--vcpus", "4", "--node", "memory=64Gi", "--step", "1Gi", "-o", "yaml").out
    assert yaml.safe_load(stepped)["items"][0]["largest"]["edits"] == {"domain.memory.guest": "63Gi"}


def test_what_nothing_limits_has_no_answer_and_no_obstacle(vmfit):
    item = fit(vmfit, vm()).item
    assert item["count"] == {"replicas": None, "obstacle": None}
    assert item["largest"]["guestBytes"] is None and item["largest"]["obstacle"] is None


@pytest.mark.parametrize("flags, words", [
    ("--quota requests.memroy=4Gi", "requests.memroy does not count"),
    ("--quota 4Gi", "takes pairs"),
    ("--quota memory=-1", "negative"),
    ("--node nowhere", "no Node nowhere"),
    ("--guest 2048", "did you mean 2048Mi?"),
    ("--guest 0", "at least 1Mi"),
    ("--quota request.memory=4Gi", "did you mean requests.memory?"),
    ("--quota requests.memory=64", "did you mean 64Gi?"),
    ("--node memory=64,cpu=8", "did you mean 64Gi?"),
    ("--instancetype u1.lrge", "did you mean u1.large?"),
    ("--vcpus 0", "whole number"),
    ("--step 0", "--step takes"),
    ("--instancetype u1.small --guest 1Gi", "goes without"),
])
def test_bad_premises_are_named(vmfit, flags, words):
    done = fit(vmfit, vm(), flags=flags.split())
    assert (done.status, done.out) == (2, "") and words in done.err


def test_an_absurd_size_costs_only_its_own_answer(vmfit):
    huge, plain = fit(vmfit, quota({"limits.memory": "64Gi"}), vm("huge", "7Ei"), vm()).json["items"]
    assert not huge["fits"] and plain["fits"]


def test_the_quota_of_a_new_vm_needs_no_cluster_unless_one_is_named(vmfit):
    question = ["fit", "--guest", "8Gi", "--only", "quota", "-o", "json"]
    done = vmfit(*question)
    assert done.status == 0 and "default settings" in done.err
    assert done.json["quotas"][0]["hard"]["requests.memory"] == str(
        vmfit.explain(vm(guest="8Gi", cpu={"sockets": 1})).item["pod"]["requests"]["memory"])
    assert vmfit(*question, "--context", "gone").status == 2
    assert "--quota or --node" in vmfit("fit", "--guest", "8Gi").err


def test_a_repeated_quota_adds_its_keys(vmfit):
    def count(*quotas):
        return vmfit("fit", "--guest", "8Gi", "-o", "json", *(f"--quota={each}" for each in quotas)).item["count"]
    assert count("memory=32Gi", "pods=5")["replicas"] == count("pods=5", "memory=32Gi")["replicas"] == 3


def test_the_largest_guest_gets_a_limit_that_holds_its_page_tables(vmfit):
    machine, budget = vm(resources={"limits": {"memory": "4Gi"}}), quota({"limits.memory": "200Gi"})
    largest = fit(vmfit, machine, budget).item["largest"]
    assert amount(largest["edits"]["domain.memory.guest"]) > 199 * GI
    assert "overhead-too-low" not in [each["rule"] for each in vmfit.check(edited(machine, largest["edits"]), budget).findings]


@pytest.mark.parametrize("objects, rule", [
    ([sandbox(), kata_class("32Mi")], "kata-guest-exceeds-cgroup"),
    ([vm(devices=gpus(), resources={"requests": {"memory": "2Gi"}})], "pinned-memory-overcommitted"),
])
def test_no_size_is_recommended_that_would_be_oom_killed(vmfit, objects, rule):
    assert (rule, "warning", "start") in vmfit.check(*objects).verdicts
    outcome = fit(vmfit, *objects, quota({"requests.memory": "64Gi"}))
    assert outcome.status == 0 and not outcome.item["largest"].get("edits")
    assert outcome.item["largest"]["obstacle"]["rule"] == rule
