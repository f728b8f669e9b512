"""The verdicts that need the whole run, and the table of figures."""

from . import usage
from .journal import Journal
from .owner import IN_PLACE, UNDISTURBED

VERDICTS = {"usage": "memory, threads and descriptors are flat", "holds": "no VM stays held", "numbers": "no number is wrong",
            "in place": "nine in ten undisturbed resizes stay in place", "lives": "processes end only when told to"}


def summarize(journal: Journal, lives: dict[str, list[usage.Life]]) -> bool:
    """True if nothing was missed."""
    trends = {}
    for name, each in lives.items():
        trends[f"{name}, longest life"] = usage.within_the_longest(each)
        trends[f"{name}, first and last life"] = usage.across(each)
    for name, trend in trends.items():
        if trend and trend.risen():
            journal.miss("usage", f"{name}: more {' and '.join(trend.risen())}")
    in_place, undisturbed = journal.counts[IN_PLACE], journal.counts[UNDISTURBED]
    if in_place < 0.9 * undisturbed:
        journal.miss("in place", f"{in_place} of {undisturbed}")
    unjudged = {"usage": not any(trends.values()), "in place": not undisturbed, "numbers": not journal.counts["audits"]}

    print(f"\n{'medians, earlier and later':36}" + "".join(f"{unit:>16}" for unit in usage.SLACK))
    for name, trend in trends.items():
        print(f"{name:36}" + ("".join(_pair(trend, unit) for unit in usage.SLACK) if trend else f"{'too short':>16}"))
    print()
    for name, each in lives.items():
        print(f"{name + ', highest sample':56}{max((one['MiB'] for life in each for one in life), default=0):8.1f} MiB")
    for what, seconds in journal.longest.items():
        print(f"{'longest ' + what + ', outages included':56}{seconds:8.0f} s")
    for what, count in sorted(journal.counts.items(), key=lambda entry: entry[0].lower()):
        print(f"{what:56}{count:8}")
    print()
    missed = {verdict for verdict, _ in journal.misses}
    for verdict, meaning in VERDICTS.items():
        print(f"{'MISSED' if verdict in missed else 'not judged' if unjudged.get(verdict) else 'ok':12}{meaning}")
    return not missed


def _pair(trend: usage.Trend, unit: str) -> str:
    digits = 1 if unit == "MiB" else 0
    return "".join(f"{median:{width}.{digits}f}" for median, width in zip(trend.medians(unit), (9, 7)))
