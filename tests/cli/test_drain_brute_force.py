"""`vmfit can-drain` against a search of every sequence of moves, on small seeded clusters.

VMFIT_CLUSTERS says how many clusters, and VMFIT_SEED chooses others.
"""
import collections
import itertools

import pytest

from scheduling import SEED, cluster_count
from scheduling.brute_force import BruteForce
from scheduling.drain_cases import DrainCase
from scheduling.objects import as_stream

pytestmark = pytest.mark.slow

CLUSTERS = cluster_count(60)
VERDICTS = ["drains", "order-dependent", "stuck"]  # from the best to the worst


def sizes_of(case, explained):
    sizes = {}
    for item in explained:
        for migrating, launcher in ((False, item), (True, item["migrationTarget"])):
            if launcher:
                sizes[item["name"], migrating] = launcher["pod"]["requests"]["cpuMilli"], launcher["pod"]["requests"]["memory"]
    for resident in case.residents:
        if not resident.is_vm:
            requests = resident.objects[0]["spec"]["containers"][0]["resources"]["requests"]
            sizes[resident.name, False] = int(requests["cpu"].removesuffix("m")), int(requests["memory"])
    return sizes


@pytest.fixture(scope="module")
def clusters(vmfit, tmp_path_factory):
    """Each is a case, its file and the sizes of its pods."""
    folder, found = tmp_path_factory.mktemp("drains"), []
    for number in range(CLUSTERS):
        case, file = DrainCase(number), folder / f"cluster-{number}.yaml"
        file.write_text(as_stream(case.objects()))
        found.append((case, file, sizes_of(case, vmfit.explain(file).json["items"])))
    return found


def outcomes_allowed(resident, verdict, lost):
    outcome = ("restarts" if resident.returns else "stops") if lost else resident.evicted
    return {outcome, "blocks"} if verdict == "stuck" and outcome != "stops" else {outcome}


def faults(case, reported, verdict, searches, lost):
    """`reported` are the nodes that share this verdict, and `searches` the outages that have it."""
    if {node["verdict"] for node in reported} != {verdict}:
        yield f"it is {verdict}, not {[node['verdict'] for node in reported]}"
        return
    vms = {vm["name"]: vm for node in reported for vm in node["vms"]}
    names = [node["name"] for node in reported]
    for resident in case.residents:
        if resident.is_vm and resident.node in names:
            outcome = vms.get(resident.name, {}).get("outcome")
            if outcome not in outcomes_allowed(resident, verdict, lost):
                yield f"the outcome of {resident.name} is not {outcome}"
    if verdict != "stuck":
        targets = {name: vm["target"] for name, vm in vms.items() if vm["outcome"] in ("migrates", "restarts")}
        if not any(search.works(targets) for search in searches):
            yield f"no sequence of moves leads to {targets}"


def each_alone(case):
    return [], [([name], [case.drain([name])]) for name in case.names]


def two_together(case):
    return case.together, [(case.together, [case.drain(case.together)])]


def losing(count):
    def question(case):
        combinations = list(itertools.combinations(case.names, count))
        return ["--lose", count], [([name], [case.lose(lost) for lost in combinations if name in lost]) for name in case.names]
    return question


@pytest.mark.parametrize("question", [each_alone, two_together, losing(1), losing(2)],
                         ids=["each-alone", "two-together", "lose-1", "lose-2"])
def test_verdicts_and_targets_are_those_of_a_brute_force_search(vmfit, clusters, question):
    """A question gives the arguments, and for each group of nodes the outages of which it reports the worst."""
    tally, disagreements = collections.Counter(), []
    for case, file, sizes in clusters:
        arguments, groups = question(case)
        result = vmfit("can-drain", *arguments, "-f", file, "-o", "json")
        reported = {node["name"]: node for node in result.json["nodes"]}
        assert sorted(reported) == [name for names, _ in groups for name in names]
        assert result.status == any(node["verdict"] != "drains" for node in reported.values())

        for names, outages in groups:
            verdicts = {search: search.verdict() for search in (BruteForce(outage, sizes) for outage in outages)}
            worst = max(verdicts.values(), key=VERDICTS.index)
            tally[worst] += 1
            searches = [search for search, verdict in verdicts.items() if verdict == worst]
            disagreements += [f"can-drain {' '.join(map(str, arguments))} -f {file}, for {names}: {fault}" for fault in
                              faults(case, [reported[name] for name in names], worst, searches, "--lose" in arguments)]

    print(f"seed {SEED}: {dict(tally)}")
    assert not disagreements, f"{len(disagreements)} in all:\n" + "\n".join(disagreements[:20])
    assert all(tally[verdict] for verdict in VERDICTS)
