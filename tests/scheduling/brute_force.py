"""Tries every sequence of moves of an Outage, with no pruning. It takes only the sizes of pods from vmfit.

Its filters follow kube-scheduler's, for the forms of constraint that drain_cases.py generates.
"""

from .objects import REQUIRED, name_of


class BruteForce:
    """A state has an entry for each move: the node that it went to, or None."""

    def __init__(self, outage, sizes):
        """`sizes` has millicores and bytes, by a resident's name and whether it is the target of a migration."""
        self._outage, self._sizes = outage, sizes
        self._nodes = {name_of(node): node for node in outage.nodes}
        self._start = (None,) * len(outage.moves)

    def verdict(self):
        if self._outage.blocked:
            return "stuck"
        endings = set()
        for state in self._dead_ends({}):
            endings.add(self._complete(state))
            if len(endings) == 2:
                return "order-dependent"
        return "drains" if True in endings else "stuck"

    def works(self, targets):
        """Whether some sequence moves every VM, and takes those in `targets` to those nodes."""
        return any(map(self._complete, self._dead_ends(targets)))

    def _complete(self, state):
        return all(node or not move.needed for move, node in zip(self._outage.moves, state))

    def _dead_ends(self, targets):
        seen, stack = {self._start}, [self._start]
        while stack:
            state = stack.pop()
            pods = self._pods(state)
            following = [(*state[:index], node, *state[index + 1:])
                         for index, move in enumerate(self._outage.moves) if not state[index]
                         for node in self._nodes if targets.get(move.resident.name, node) == node
                         if self._feasible(move, node, pods)]
            if not following:
                yield state
            stack += [each for each in following if each not in seen]
            seen.update(following)

    def _pods(self, state):
        """Each is a resident, its node and its size."""
        moved = [(move.resident, node, self._size(move)) for move, node in zip(self._outage.moves, state) if node]
        gone = {resident.name for resident, _, _ in moved}
        return moved + [(each, each.node, self._sizes[each.name, False]) for each in self._outage.staying
                        if each.name not in gone]

    def _size(self, move):
        return self._sizes[move.resident.name, move.migrates]

    def _feasible(self, move, node, pods):
        mover = move.resident
        return (self._tolerates(mover, node) and self._selects(mover, node) and self._has_room(self._size(move), node, pods) and
                self._repels_none(mover, node, pods) and self._is_attracted(mover, node, pods) and
                all(self._spreads(mover, each, node, pods) for each in mover.rules.get("topologySpreadConstraints", [])))

    def _tolerates(self, mover, node):
        tolerated = [each["key"] for each in mover.rules.get("tolerations", [])]
        return all(taint["key"] in tolerated for taint in self._nodes[node]["spec"]["taints"])

    def _selects(self, mover, node):
        return mover.rules.get("nodeSelector", {}).items() <= self._nodes[node]["metadata"]["labels"].items()

    def _has_room(self, size, node, pods):
        allocatable = self._nodes[node]["status"]["allocatable"]
        sizes = [size, *(each for _, home, each in pods if home == node)]
        cpu, memory = map(sum, zip(*sizes))
        return (len(sizes) <= int(allocatable["pods"]) and cpu <= 1000 * int(allocatable["cpu"]) and
                memory <= int(allocatable["memory"]))

    def _domain(self, term, node):
        return self._nodes[node]["metadata"]["labels"][term["topologyKey"]]

    def _repels_none(self, mover, node, pods):
        return not any(_matches(term, repelled) and self._domain(term, node) == self._domain(term, home)
                       for other, home, _ in pods for owner, repelled in ((mover, other), (other, mover))
                       for term in _terms(owner, "podAntiAffinity"))

    def _is_attracted(self, mover, node, pods):
        if not _terms(mover, "podAffinity"):
            return True
        [term] = _terms(mover, "podAffinity")
        domains = {self._domain(term, home) for other, home, _ in pods if _matches(term, other)}
        # The first pod of a group that attracts itself may go anywhere.
        return self._domain(term, node) in domains if domains else _matches(term, mover)

    def _spreads(self, mover, constraint, node, pods):
        counted = [each for each in self._nodes if self._selects(mover, each) and
                   (constraint.get("nodeTaintsPolicy") != "Honor" or self._tolerates(mover, each))]
        counts = {self._domain(constraint, each): 0 for each in counted}
        for other, home, _ in pods:
            if home in counted and _matches(constraint, other):
                counts[self._domain(constraint, home)] += 1
        skew = counts[self._domain(constraint, node)] + _matches(constraint, mover) - min(counts.values())
        return skew <= constraint["maxSkew"]


def _terms(resident, kind):
    return resident.rules.get("affinity", {}).get(kind, {}).get(REQUIRED, [])


def _matches(term, resident):
    return term["labelSelector"]["matchLabels"].items() <= resident.labels.items()
