"""The thread in which the stand-ins act: it follows VMs, and shows each stand-in what there is of one."""

import contextlib
import pickle
import queue
import threading
import time
import traceback

from .api import FAILURES

KINDS = ("VirtualMachine", "VirtualMachineInstance", "VirtualMachineInstanceMigration", "Pod")
TICK = 0.2  # seconds; how soon a stand-in notices what no watch reports, such as a switch


def _vm_of(item):
    metadata = item["metadata"]
    name = {"Pod": metadata.get("annotations", {}).get("kubevirt.io/domain"),
            "VirtualMachineInstanceMigration": item.get("spec", {}).get("vmiName")}
    return metadata["namespace"], name.get(item["kind"], metadata["name"])


class View:
    """Copies of one VM's objects. `machine` is the test's RunningVm, with its switches."""

    def __init__(self, machine, items):
        def of(kind):
            return sorted((item for item in items if item["kind"] == kind),
                          key=lambda item: item["metadata"]["creationTimestamp"])

        self.machine = machine
        self.vm = next(iter(of("VirtualMachine")), None)
        self.instance = next(iter(of("VirtualMachineInstance")), None)
        self.pods, self.migrations = of("Pod"), of("VirtualMachineInstanceMigration")

    def launchers(self):
        """Those of the present VMI that have not ended."""
        return [pod for pod in self.pods
                if self.instance and pod["metadata"]["labels"]["kubevirt.io/created-by"] == self.instance["metadata"]["uid"]
                and pod["status"]["phase"] not in ("Succeeded", "Failed") and "deletionTimestamp" not in pod["metadata"]]

    def launcher_on(self, node):
        return next((pod for pod in self.launchers() if pod["spec"].get("nodeName") == node), None)


class Reconciler:
    """An actor is a function of a View. It makes one write at most, and returns the object written.
    None acts while another thread holds `turn`."""

    def __init__(self, api, actors, namespace=None, tick=TICK):
        self._api, self._actors, self._tick = api, actors, tick
        self.turn = threading.Lock()
        self._machines, self._items, self._deleted = {}, {}, set()
        self._inbox, self._stopped = queue.SimpleQueue(), threading.Event()
        self.faults = []
        self._watches = [api.watch(kind, self._inbox.put, namespace) for kind in KINDS]
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def follow(self, machine):
        self._machines[machine.namespace, machine.name] = machine

    def forget(self, machine):
        self._machines.pop((machine.namespace, machine.name), None)

    def follows(self, item):
        return _vm_of(item) in self._machines

    def stop(self):
        self._stopped.set()
        self._thread.join()
        for watch in self._watches:
            watch.set()

    def _run(self):
        next_tick = 0
        while not self._stopped.is_set():
            due = set()
            with contextlib.suppress(queue.Empty):
                due.add(self._store(*self._inbox.get(timeout=max(0, next_tick - time.monotonic()))))
                while True:
                    due.add(self._store(*self._inbox.get_nowait()))
            if time.monotonic() >= next_tick:
                due.update(self._machines.copy())
                next_tick = time.monotonic() + self._tick
            for key in due:
                with self.turn:
                    self._reconcile(key)

    def _store(self, change, item):
        key, uid = _vm_of(item), item["metadata"]["uid"]
        items = self._items.setdefault(key, {})
        if change == "DELETED":
            self._deleted.add(uid)
            items.pop(uid, None)
        elif uid not in self._deleted and (uid not in items or _version(item) >= _version(items[uid])):
            items[uid] = item
        return key

    def _reconcile(self, key):
        machine = self._machines.get(key)
        for actor in self._actors if machine else ():
            try:
                written = actor(View(machine, _copy_of(list(self._items.get(key, {}).values()))))
                if written and written.get("kind") in KINDS:
                    self._store("MODIFIED", written)
            except FAILURES as error:
                machine.last_refusal = error  # as a controller does, it tries again
            except Exception:
                self.faults.append(traceback.format_exc())


def _copy_of(items):
    return pickle.loads(pickle.dumps(items))  # many times as fast as deepcopy


def _version(item):
    return int(item["metadata"]["resourceVersion"])
