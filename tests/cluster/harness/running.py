"""VMs that run: everything around KubeVirt's controllers that it takes to get there, and a handle for each VM."""

from .api import ApiError
from .kubelet import StandInKubelet, StandInScheduler, node, register
from .objects import amount, conditions_of, resource, resources_of
from .process import eventually
from .reconciler import Reconciler
from .virt_api import StandInGuards
from .virt_controller import HOLD, StandInVirtController
from .virt_handler import StandInHandler


class Host:
    """What the stand-ins do to a node. Here nothing; a tier with cgroups or domains overrides it.

    All is called from one thread, and all but `start_domain` may be called again with the same pod."""

    def apply(self, pod):
        """The kubelet starts this pod, or puts its new resources in force."""

    def remove(self, pod):
        """The pod has ended."""

    def start_domain(self, instance, pod):
        """virt-handler starts the VMI in this pod, or a migration brings it there, at the size in its spec."""

    def guest_memory(self, pod):
        """Bytes, for `guestCurrent`; None leaves that alone. Asked several times a second."""


class Nodes:
    """Plays the scheduler, the kubelet and virt-handler, and the rest of KubeVirt unless that is real, for the
    VMs given to `run`. With `kubelet=False` the nodes in `names` are real, and `render` makes pods for them.
    `scope` is the Reconciler's `namespace` and `tick`."""

    def __init__(self, cluster, kubevirt, host=None, names=("node-a", "node-b"), kubelet=True, render=None, **scope):
        self.api, host = cluster.api, host or Host()
        self._nodes = [register(self.api, node(name)) for name in names if kubelet]
        actors = [] if kubevirt.real else StandInVirtController(kubevirt, render).actors()
        actors.append(StandInScheduler(self.api, names))
        if kubelet:
            actors.append(StandInKubelet(self.api, host))
        self._reconciler = Reconciler(self.api, [*actors, StandInHandler(self.api, host, names)], **scope)
        self._guards = None if kubevirt.real else StandInGuards(cluster, self._reconciler.follows)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reconciler.stop()
        if self._guards:
            self._guards.stop()
        for item in self._nodes:
            self.api.delete(item)
        self.check()

    def check(self):
        faults, self._reconciler.faults = self._reconciler.faults, []
        assert not faults, f"a stand-in has failed:\n{faults[0]}"

    def paused(self):
        """A context in which no stand-in acts. They would create a pod twice if the reply to the first were lost."""
        return self._reconciler.turn

    def expect(self, namespace, name, kubelet=None):
        """The stand-ins will run the VirtualMachine of this name."""
        machine = RunningVm(self, namespace, name, kubelet)
        self._reconciler.follow(machine)
        return machine

    def run(self, item, kubelet=None, timeout=60):
        """Creates a VirtualMachine, and returns once it runs."""
        machine = self.expect(item["metadata"]["namespace"], item["metadata"]["name"], kubelet)
        self.api.create({**item, "spec": {**item["spec"], "runStrategy": "Always"}})
        machine.wait_until(machine.is_running, timeout)
        return machine

    def remove(self, machine):
        """Deletes the VM, and waits until its pods are gone."""
        self.api.delete(resource("kubevirt.io/v1", "VirtualMachine", machine.name, machine.namespace))
        machine.wait_until(lambda: not machine.pods())
        self.stand_back(machine)

    def stand_back(self, machine):
        """The stand-ins do nothing more for this VM."""
        self._reconciler.forget(machine)


class RunningVm:
    """Its methods read from the API server. Four switches may be set at any time:

    `kubelet`           None applies a resize; "Infeasible", "Deferred" and "Error" answer so; "Silent" does not
                        answer; "Allocated" only accepts it; "Unreported" applies it, and does not say so;
                        "Unsupported", from the start, is a node without pod resize.
    `start_stalls`      A new pod stays Pending.
    `migration_stalls`  A migration starts, and does not end.
    `report_lags`       virt-handler leaves `guestCurrent` as it is."""

    def __init__(self, nodes, namespace, name, kubelet):
        self._nodes, self._api, self.namespace, self.name = nodes, nodes.api, namespace, name
        self.kubelet, self.last_refusal = kubelet, None
        self.start_stalls = self.migration_stalls = self.report_lags = False

    def vm(self):
        return self._api.get("VirtualMachine", self.name, self.namespace)

    def instance(self):
        return self._api.get("VirtualMachineInstance", self.name, self.namespace)

    def record(self):
        return self._api.find("InstanceRecord", self.name, self.namespace)

    def pods(self):
        return [pod for pod in self._api.list("Pod", self.namespace)
                if pod["metadata"].get("annotations", {}).get("kubevirt.io/domain") == self.name]

    def pod(self):
        """The launcher in which it runs."""
        on = self.instance()["status"]["nodeName"]
        found = [pod for pod in self.pods() if pod["spec"].get("nodeName") == on and pod["status"]["phase"] == "Running"]
        assert len(found) == 1
        return found[0]

    def compute(self):
        """The CPU and memory in that container's spec, as amounts under keys such as "requests.memory"."""
        return {f"{side}.{name}": amount(value) for side, values in resources_of(self.pod(), "compute").items()
                for name, value in values.items() if name in ("cpu", "memory")}

    def migrations(self):
        return [each for each in self._api.list("VirtualMachineInstanceMigration", self.namespace)
                if each["spec"]["vmiName"] == self.name]

    def hold(self):
        return self.instance()["metadata"].get("annotations", {}).get(HOLD)

    def pending(self):
        """KubeVirt's conditions that say that the VM is not yet as it was asked to be."""
        present = {*conditions_of(self.vm()), *conditions_of(self.instance())}
        return present & {"HotMemoryChange", "HotVCPUChange", "RestartRequired"}

    def size(self):
        """Guest bytes and sockets, as KubeVirt has recorded them."""
        status = self.instance()["status"]
        return amount(status["memory"]["guestRequested"]), status["currentCPUTopology"]["sockets"]

    def is_running(self):
        return (self.instance().get("status", {}).get("phase") == "Running" and
                self.vm().get("status", {}).get("printableStatus") == "Running")

    def edit(self, guest=None, sockets=None, **domain):
        """Merges these into the VM's template, as its owner would."""
        if guest:
            domain["memory"] = {"guest": guest, **domain.get("memory", {})}
        if sockets:
            domain["cpu"] = {"sockets": sockets}
        return self.patch({"spec": {"template": {"spec": {"domain": domain}}}})

    def patch(self, patch):
        return self._api.patch(resource("kubevirt.io/v1", "VirtualMachine", self.name, self.namespace), patch)

    def migrate(self):
        """Asks for a migration, as its owner would."""
        return self._api.create(resource("kubevirt.io/v1", "VirtualMachineInstanceMigration",
                                         f"{self.name}-{len(self.migrations())}", self.namespace, spec={"vmiName": self.name}))

    def wait_until_migrated(self, times=1):
        self.wait_until(lambda: [each.get("status", {}).get("phase") for each in self.migrations()] == ["Succeeded"] * times)

    def wait_until(self, check, timeout=60, **options):
        """Like `eventually`, and says what stood in the way."""
        try:
            return eventually(check, timeout, ignoring=[ApiError], **options)
        except (AssertionError, ApiError) as error:
            self._nodes.check()
            record = self.record() or {}
            instance = self._api.find("VirtualMachineInstance", self.name, self.namespace) or {}
            raise AssertionError(f"{error}\nrecord: {record.get('spec')} {record.get('status')}\n"
                                 f"VMI: {instance.get('metadata', {}).get('annotations')} {instance.get('status')}\n"
                                 f"last refusal of a stand-in: {self.last_refusal}") from error
