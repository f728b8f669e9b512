"""Attachment pods show what the webhook knows: their memory request follows the namespace's ratio."""

import collections
import http.client
import threading

from .api import ApiError
from .objects import attachment_pod, limit_range, resources_of
from .process import eventually

UNPATCHED = "refused by the LimitRange"


def set_ratio(api, namespace, ratio):
    return api.apply(limit_range(namespace, maxLimitRequestRatio={"memory": str(ratio)}))


def attach(api, namespace):
    """The memory request of a pod with a limit of 80M, else UNPATCHED, else the error."""
    try:
        created = api.create(attachment_pod(namespace), dry_run=True)
    except ApiError as error:
        return UNPATCHED if "provided ratio is 40.0" in error.message else error.message
    return resources_of(created, "hotplug-disk")["requests"]["memory"]


class Load:
    """Calls `attach` from several threads for as long as it is entered, and counts the outcomes."""

    def __init__(self, api, namespace, threads=4):
        self.outcomes = collections.Counter()
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._threads = [threading.Thread(target=self._run, args=[api, namespace]) for _ in range(threads)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def wait_for(self, count, outcome):
        """So many more of them."""
        target = self.outcomes[outcome] + count
        eventually(lambda: self.outcomes[outcome] >= target)

    def _run(self, api, namespace):
        while not self._stop.wait(0.005):
            try:
                outcome = attach(api, namespace)
            except (OSError, http.client.HTTPException):
                outcome = "no API server"
                self._stop.wait(0.1)
            with self._lock:
                self.outcomes[outcome] += 1
