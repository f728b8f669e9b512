"""Random scheduling constraints in every form that the API allows, over few labels, so that they often match."""

import random

from .objects import CORDON, HOSTNAME, REQUIRED, ZONE

NAMESPACES = {"shop": {"team": "web"}, "blog": {"team": "web", "stage": "test"}, "batch": {}}
NODE_LABELS = {ZONE: ["a", "b", "c"], "rack": ["r1", "r2"], "disk": ["ssd", "hdd"], "generation": ["1", "2", "3", "10", "new"]}
POD_LABELS = {"app": ["db", "web"], "tier": ["gold", "iron"]}
# For matchLabelKeys and mismatchLabelKeys only: the API server refuses a key that is also in the selector.
KEYED_LABELS = {"revision": ["1", "2"], "tenant": ["x", "y"]}
TAINTS = {"pool": ["gpu", "batch"], "repair": [""]}
EFFECTS = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]
TOPOLOGY_KEYS = [HOSTNAME, ZONE, "rack"]


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, choices, most=2):
        return self.sample(list(choices), self.randint(1, min(most, len(choices))))

    def several(self, make):
        """Mostly one."""
        return [make(self) for _ in range(self.choice([1, 1, 1, 2]))]

    def labels(self, choices, probability):
        return {key: self.choice(values) for key, values in choices.items() if self.chance(probability)}

    def fields(self, **makers):
        """Each maker is a probability and a function of the dice."""
        return {key: make(self) for key, (probability, make) in makers.items() if self.chance(probability)}


def taints(dice, probability):
    return [{"key": key, "value": value, "effect": dice.choice(EFFECTS)}
            for key, value in dice.labels(TAINTS, probability).items()]


def toleration(dice):
    if dice.chance(0.2):
        return dice.choice([{"operator": "Exists"}, {"operator": "Exists", "effect": "NoExecute"},
                            {**CORDON, "operator": "Exists"}])
    key = dice.choice(list(TAINTS))
    test = dice.choice([{"operator": "Exists"}, {"operator": "Equal", "value": dice.choice(TAINTS[key])},
                        {"value": dice.choice(TAINTS[key])}])
    return {"key": key, **test, **({"effect": dice.choice(EFFECTS)} if dice.chance(0.5) else {})}


def requirement(dice, labels):
    key, operator = dice.choice(list(labels)), dice.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    return {"key": key, "operator": operator, **({"values": dice.some(labels[key])} if operator.endswith("In") else {})}


def node_requirement(dice):
    if dice.chance(0.25):
        return {"key": "generation", "operator": dice.choice(["Gt", "Lt"]), "values": [dice.choice("23")]}
    return requirement(dice, NODE_LABELS)


def node_field(dice):
    return {"key": "metadata.name", "operator": dice.choice(["In", "NotIn"]), "values": [f"n{dice.randrange(4)}"]}


def node_term(dice):
    """Now and then it is empty, and matches no node."""
    return dice.fields(matchExpressions=(0.85, lambda d: d.several(node_requirement)),
                       matchFields=(0.25, lambda d: d.several(node_field)))


def pod_selector(dice):
    """Now and then it is empty, and matches every pod."""
    if dice.chance(0.55):
        return {"matchLabels": {"app": dice.choice(POD_LABELS["app"])}}
    return dice.fields(matchLabels=(0.3, lambda d: d.labels(POD_LABELS, 0.6)),
                       matchExpressions=(0.8, lambda d: [requirement(d, POD_LABELS)]))


def namespace_selector(dice):
    """None has only negative operators, which kube-scheduler 1.34.3 gets wrong; test_scheduler.py has that case."""
    return dice.choice([{}, {"matchLabels": {"team": "web"}}, {"matchLabels": {"kubernetes.io/metadata.name": "blog"}},
                        {"matchExpressions": [{"key": "team", "operator": "Exists"},
                                              {"key": "stage", "operator": "DoesNotExist"}]}])


def pod_term(dice):
    term = {"topologyKey": dice.choice(TOPOLOGY_KEYS),
            **dice.fields(namespaces=(0.25, lambda d: d.some(NAMESPACES)), namespaceSelector=(0.25, namespace_selector))}
    if dice.chance(0.04):
        return term  # without a selector it matches no pod
    return {**term, "labelSelector": pod_selector(dice),
            **dice.fields(matchLabelKeys=(0.25, lambda _: ["revision"]), mismatchLabelKeys=(0.2, lambda _: ["tenant"]))}


def spread(dice, key):
    hard = dice.chance(0.9)
    constraint = {"topologyKey": key, "maxSkew": dice.choice([1, 1, 1, 2]),
                  "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
                  **dice.fields(minDomains=(0.3 * hard, lambda d: d.randint(2, 5)),
                                nodeAffinityPolicy=(0.5, lambda d: d.choice(["Honor", "Ignore", "Ignore"])),
                                nodeTaintsPolicy=(0.5, lambda d: d.choice(["Honor", "Honor", "Ignore"])))}
    if dice.chance(0.04):
        return constraint
    return {**constraint, "labelSelector": pod_selector(dice), **dice.fields(matchLabelKeys=(0.25, lambda _: ["revision"]))}


def pod_affinity(dice):
    if dice.chance(0.1):
        return {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": pod_term(dice)}]}
    return {REQUIRED: dice.several(pod_term)}


def constraints(dice, weights):
    """Fields that a Pod's spec and a VMI's have in common. `weights` scale how often each of four topics occurs."""
    affinity = dice.fields(
        nodeAffinity=(0.4 * weights["labels"], lambda d: {REQUIRED: {"nodeSelectorTerms": d.several(node_term)}}),
        podAffinity=(0.4 * weights["affinity"], pod_affinity), podAntiAffinity=(0.4 * weights["anti-affinity"], pod_affinity))
    return {**({"affinity": affinity} if affinity else {}), **dice.fields(
        nodeSelector=(0.25 * weights["labels"], lambda d: d.labels(NODE_LABELS, 0.25)),
        tolerations=(0.5, lambda d: d.several(toleration)),
        topologySpreadConstraints=(0.7 * weights["spread"], lambda d: [spread(d, key) for key in d.some(TOPOLOGY_KEYS)]))}
