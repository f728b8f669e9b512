"""Seeded clusters for the tests of placement and drains, which the `cli` and `cluster` tiers share."""

import os

SEED = int(os.environ.get("VMFIT_SEED", "1"))


def cluster_count(default):
    return int(os.environ.get("VMFIT_CLUSTERS", default))
