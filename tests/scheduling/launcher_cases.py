"""KubeVirt configurations and VMs that use everything from which virt-controller derives a launcher's placement."""

from dataclasses import dataclass, field

from . import SEED
from .constraints import KEYED_LABELS, NODE_LABELS, POD_LABELS, Dice, constraints
from .objects import node, resource

NAMESPACE = "shop"
VMS_PER_CLUSTER = 25
RESOURCE_NAME = "k8s.v1.cni.cncf.io/resourceName"

MODELS = ["Skylake-Server", "EPYC-Rome", "host-model", "host-model", "host-passthrough"]
FEATURES = ["aes", "pcid", "vmx", "invtsc", "invtsc", "mpx"]
POLICIES = [None, "require", "require", "force", "optional", "disable", "forbid", "forbid"]
ENLIGHTENMENTS = ["relaxed", "vapic", "vpindex", "runtime", "reset", "synic", "synictimer", "frequencies", "reenlightenment",
                  "tlbflush", "ipi", "evmcs"]
# virt-api refuses a VM that switches off one of these and has a feature that needs it.
NEEDED_BY_OTHERS = ["vapic", "vpindex", "synic"]
MACHINE_TYPES = {"amd64": ["q35", "pc-q35-rhel9.4.0", "pc-q35-rhel8.6.0"], "arm64": ["virt", "virt-rhel9.4.0"],
                 "s390x": ["s390-ccw-virtio", "s390-ccw-virtio-rhel9.4.0"]}
ENCRYPTIONS = [{"sev": {}}, {"sev": {"policy": {"encryptedState": True}}}, {"sev": {"policy": {"encryptedState": False}}},
               {"snp": {}}, {"tdx": {}}]
ATTACHMENTS = {f"{NAMESPACE}/plain": None, f"{NAMESPACE}/vlan": "bridge.network.kubevirt.io/br1",
               f"{NAMESPACE}/fast": "example.com/sriov", "default/common": "example.com/sriov"}
CLAIMS = ["lun-a", "lun-b"]
GPUS, HOST_DEVICE = ["example.com/gpu", "example.com/vgpu"], "example.com/card"
DEVICE_GATES = ["CPUManager", "HostDevices", "VSOCK", "PersistentReservation", "WorkloadEncryptionSEV", "WorkloadEncryptionTDX",
                "SecureExecution"]

# Architecture, vendor, host model, the features that it requires, and TSC frequency.
HARDWARE = {"n0": ("amd64", "Intel", "Skylake-Server", ["ss", "vmx"], 2_600_000_000),
            "n1": ("amd64", "Intel", "Icelake-Server", ["ss", "sha-ni", "invtsc"], 2_394_374_000),
            "n2": ("amd64", "AMD", "EPYC-Rome", [], 2_994_000_000),
            "n3": ("amd64", "AMD", "EPYC-Milan", ["vaes"], 2_450_000_000),
            "unlabelled": ("amd64", None, None, [], None),
            "unschedulable": ("amd64", "Intel", "Broadwell", [], 2_100_000_000),
            "arm": ("arm64", None, None, [], None),
            "z": ("s390x", "IBM", "gen16a-base", ["nnpa"], None)}
# A VM migrates away from each node of its route in turn.
ROUTES = {"amd64": [["n0"], ["n1"], ["n2"], ["n3"]] * 2 + [["n0", "n1"], ["n1", "n0"], ["n3", "n2"], ["unlabelled"]],
          "arm64": [["arm"]], "s390x": [["z"]]}


@dataclass
class Cluster:
    name: str
    gates: list
    configuration: dict = field(default_factory=dict)
    developer: dict = field(default_factory=dict)
    architectures: tuple = ("amd64",) * 10 + ("arm64", "s390x")  # the first is the default
    has_tsc: bool = True
    has_resident: bool = False  # a VMI on the unschedulable node, whose TSC frequency then counts
    later: dict = field(default_factory=dict)  # fields that are replaced between the starts and the migrations

    def objects(self):
        attachments = [resource("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", *reversed(name.split("/")),
                                {"annotations": {RESOURCE_NAME: device}} if device else {})
                       for name, device in ATTACHMENTS.items()]
        claims = [resource("v1", "PersistentVolumeClaim", name, NAMESPACE, spec={
            "accessModes": ["ReadWriteMany"], "volumeMode": "Block", "resources": {"requests": {"storage": "1Gi"}}})
            for name in CLAIMS]
        runtime_class = resource("node.k8s.io/v1", "RuntimeClass", "pinned", handler="runc", scheduling={
            "nodeSelector": {"runtime": "pinned"}, "tolerations": [{"key": "runtime", "operator": "Exists"}]},
            overhead={"podFixed": {"cpu": "50m", "memory": "20Mi"}})
        return [*map(self._node, HARDWARE), *attachments, *claims,
                *[runtime_class] * ("defaultRuntimeClass" in self.configuration)]

    def cases(self):
        return [Case(f"{self.name}-{number}", self) for number in range(VMS_PER_CLUSTER)]

    def _node(self, name):
        architecture, vendor, model, features, frequency = HARDWARE[name]
        families = {"cpu-vendor": [vendor], "host-model-cpu": [model], "host-model-required-features": features}
        labels = {f"{family}.node.kubevirt.io/{each}": "true" for family, names in families.items() for each in names if each}
        labels |= {"kubernetes.io/arch": architecture, "kubevirt.io/schedulable": str(name != "unschedulable").lower()}
        if frequency and self.has_tsc:
            labels |= {"cpu-timer.node.kubevirt.io/tsc-frequency": str(frequency),
                       "cpu-timer.node.kubevirt.io/tsc-scalable": str(vendor == "Intel").lower()}
        return node(name, labels, {"memory": "256Gi"})


CLUSTERS = [
    Cluster("default", []),
    Cluster("strict", [*DEVICE_GATES, "HypervStrictCheck"]),
    Cluster("defaults", DEVICE_GATES,
            {"cpuModel": "EPYC-Rome", "network": {"defaultNetworkInterface": "masquerade"},
             "architectureConfiguration": {"amd64": {"machineType": "pc-q35-rhel9.2.0"},
                                           "arm64": {"machineType": "virt-rhel9.2.0"}}},
            {"nodeSelectors": {"disk": "nvme", "pool": "vms"}, "minimumClusterTSCFrequency": 2_000_000_000,
             "disabledFeatureGates": ["ExternalNetResourceInjection"]}),
    Cluster("emulated", [*DEVICE_GATES, "HypervStrictCheck"], developer={"useEmulation": True}, has_tsc=False),
    Cluster("cross", [*DEVICE_GATES, "CrossArchitectureVirtualization", "IOMMUFD"],
            architectures=("amd64", "amd64", "amd64", "arm64", "s390x")),
    Cluster("pinned", [*DEVICE_GATES, "HypervStrictCheck", "ExternalNetResourceInjection"],
            {"defaultRuntimeClass": "pinned", "machineType": "pc-q35-rhel9.0.0"},
            {"nodeSelectors": {"kubevirt.io/schedulable": "maybe"}}, architectures=("amd64",), has_resident=True),
    Cluster("arm", DEVICE_GATES, {"cpuModel": "Skylake-Server"}, architectures=("arm64", "arm64", "amd64", "s390x")),
    Cluster("changed", DEVICE_GATES, developer={"nodeSelectors": {"pool": "old"}}, later={
        "gates": [*DEVICE_GATES, "HypervStrictCheck", "IOMMUFD"], "configuration": {"cpuModel": "EPYC-Milan"},
        "developer": {"nodeSelectors": {"rack": "r9"}, "minimumClusterTSCFrequency": 1_800_000_000}})]


def put(tree, path, value):
    *parents, leaf = path.split(".")
    for parent in parents:
        tree = tree.setdefault(parent, {})
    tree[leaf] = value


def cpu_features(dice):
    return [{"name": name, **({"policy": policy} if (policy := dice.choice(POLICIES)) else {})}
            for name in dict.fromkeys(dice.some(FEATURES, 3))]


def enlightenments(dice):
    names = dice.some(ENLIGHTENMENTS, 6) + ["reenlightenment"] * dice.chance(0.25) + ["evmcs"] * dice.chance(0.15)
    return {name: dice.choice([{}, {}, {"enabled": True}, {"enabled": name in NEEDED_BY_OTHERS}]) for name in names}


class Case:
    """`objects` end with a VM, which has an instancetype and a preference of its own now and then."""

    def __init__(self, name, cluster):
        self.name, self._gates = name, cluster.gates
        self._dice = dice = Dice(f"{SEED}/{name}")
        self._architecture = dice.choice(cluster.architectures)
        self._instancetype = {} if dice.chance(0.3) else None
        self._preference = {} if dice.chance(0.3) else None
        self._spec = {"domain": {"devices": {}},
                      **constraints(dice, {"labels": 0.6, "affinity": 0.3, "anti-affinity": 0.5, "spread": 0.25})}
        if self._architecture != cluster.architectures[0] or dice.chance(0.15):
            self._write("architecture", preference="preferredArchitecture", value=self._architecture)
        for part in (self._size, self._processor, self._machine, self._selector, self._networks, self._devices):
            part()
        self._spec |= dice.fields(hostname=(0.05, lambda _: "guest"))
        self.route = dice.choice(ROUTES[self._architecture])
        if any("multus" in network for network in self._spec.get("networks", [])):
            self.route = self.route[:1]  # no migration ends until Multus has reported the interfaces
        self.objects = self._objects(dice.labels(POD_LABELS | KEYED_LABELS, 0.5))

    def _write(self, path, value, instancetype=None, preference=None):
        """Sets a field of the VM, or the field of its instancetype or preference that stands for it."""
        if instancetype and self._instancetype is not None:
            put(self._instancetype, instancetype, value)
        elif preference and self._preference is not None and self._dice.chance(0.7):
            put(self._preference, preference, value)
        else:
            put(self._spec, path, value)

    def _size(self):
        dice = self._dice
        self._write("domain.memory.guest", dice.choice(["1Gi", "2Gi", "6Gi"]), "memory.guest")
        if self._instancetype is not None or dice.chance(0.7):
            self._write("domain.cpu.cores", dice.choice([1, 2, 4]), "cpu.guest")
            if dice.chance(0.2):
                self._write("domain.cpu.dedicatedCpuPlacement", True, "cpu.dedicatedCPUPlacement")
                if dice.chance(0.4):
                    self._write("domain.cpu.realtime", {}, "cpu.realtime")
                    self._write("domain.cpu.numa", {"guestMappingPassthrough": {}}, "cpu.numa")
                    self._write("domain.memory.hugepages", {"pageSize": "2Mi"}, "memory.hugepages")

    def _processor(self):
        dice = self._dice
        if dice.chance(0.45):
            models = {"amd64": MODELS, "arm64": ["host-passthrough"], "s390x": ["gen15a", "host-model"]}[self._architecture]
            self._write("domain.cpu.model", dice.choice(models), "cpu.model" if dice.chance(0.7) else None)
        if dice.chance(0.35):
            put(self._spec, "domain.cpu.features", cpu_features(dice))
        if self._preference is not None and dice.chance(0.5):
            put(self._preference, "cpu.preferredCPUFeatures", cpu_features(dice))
            self._spec["domain"].setdefault("cpu", {})  # without it or an instancetype, virt-api panics

    def _machine(self):
        dice = self._dice
        if dice.chance(0.2):
            put(self._spec, "domain.machine.type", dice.choice(MACHINE_TYPES[self._architecture]))
        if self._preference is not None and dice.chance(0.4):
            put(self._preference, "machine.preferredMachineType", dice.choice(MACHINE_TYPES[self._architecture]))
        if dice.chance(0.03):
            put(self._spec, "domain.features.hypervPassthrough", {"enabled": True})
        elif self._architecture == "amd64" or dice.chance(0.3):
            if dice.chance(0.4):
                put(self._spec, "domain.features.hyperv", enlightenments(dice))
            if self._preference is not None and dice.chance(0.5):
                put(self._preference, "features.preferredHyperv", enlightenments(dice))
        if self._gates and self._architecture == "s390x" and dice.chance(0.4):
            self._write("domain.launchSecurity", {}, "launchSecurity", "preferredLaunchSecurity")
        if self._gates and self._architecture == "amd64" and dice.chance(0.2):
            self._write("domain.launchSecurity", dice.choice(ENCRYPTIONS), "launchSecurity", "preferredLaunchSecurity")
            put(self._spec, "domain.firmware.bootloader.efi.secureBoot", False)

    def _selector(self):
        """Some of its keys are KubeVirt's own, to show who wins."""
        dice = self._dice
        own = dice.choice([{}] * 12 + [
            {"kubernetes.io/arch": "ppc64le"}, {"machine-type.node.kubevirt.io/q35": "false"}, {"pool": "mine"},
            {"cpu-vendor.node.kubevirt.io/AMD": "true"}, {"cpu-feature.node.kubevirt.io/avx2": "true"}])
        selector = self._spec.pop("nodeSelector", {}) | dice.labels(NODE_LABELS, 0.08) | own
        if selector:
            self._write("nodeSelector", selector, "nodeSelector" if dice.chance(0.7) else None)

    def _networks(self):
        dice, interfaces, networks = self._dice, [], []
        if dice.chance(0.6):
            interfaces.append({"name": "default", "masquerade": {}})
            networks.append({"name": "default", "pod": {}})
        elif dice.chance(0.35):
            self._write("domain.devices.autoattachPodInterface", False, preference="devices.preferredAutoattachPodInterface")
        for index in range(dice.choice([0, 0, 0, 0, 1, 1, 2, 3])):
            attachment = dice.choice(list(ATTACHMENTS))
            binding = "sriov" if ATTACHMENTS[attachment] == "example.com/sriov" else "bridge"
            interfaces.append({"name": f"net{index}", binding: {}})
            networks.append({"name": f"net{index}", "multus": {
                "networkName": attachment.removeprefix(f"{NAMESPACE}/") if dice.chance(0.7) else attachment}})
        for interface in interfaces:
            interface |= dice.fields(model=(0.25, lambda d: d.choice(["virtio", "e1000e"])))
        if self._preference is not None and dice.chance(0.3):
            put(self._preference, "devices.preferredInterfaceModel", "e1000e")
        if interfaces:
            put(self._spec, "domain.devices.interfaces", interfaces)
            self._spec["networks"] = networks

    def _devices(self):
        dice = self._dice
        if dice.chance(0.12):
            gpus = [{"name": f"gpu{index}", "deviceName": dice.choice(GPUS)} for index in range(dice.randint(1, 3))]
            self._write("domain.devices.gpus", gpus, "gpus")
        if not self._gates:
            return
        if dice.chance(0.07):
            self._write("domain.devices.hostDevices", [{"name": "card", "deviceName": HOST_DEVICE}], "hostDevices")
        if dice.chance(0.12):
            put(self._spec, "domain.devices.autoattachVSOCK", dice.chance(0.85))
        if dice.chance(0.14):
            claims = dice.some(CLAIMS)
            put(self._spec, "domain.devices.disks",
                [{"name": claim, "lun": {"bus": "scsi", "reservation": dice.chance(0.8)}} for claim in claims])
            self._spec["volumes"] = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]

    def _objects(self, labels):
        objects, references = [], {}
        for word, spec in (("instancetype", self._instancetype), ("preference", self._preference)):
            if spec:
                kind = f"VirtualMachine{word.title()}"
                objects.append(resource("instancetype.kubevirt.io/v1beta1", kind, self.name, NAMESPACE, spec=spec))
                references[word] = {"kind": kind, "name": self.name}
        template = {"metadata": {"labels": labels}, "spec": self._spec}
        return [*objects, resource("kubevirt.io/v1", "VirtualMachine", self.name, NAMESPACE,
                                   spec={"runStrategy": "Always", **references, "template": template})]
