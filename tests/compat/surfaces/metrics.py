"""The metrics: their names, types and labels."""

import httpx
from prometheus_client.parser import text_string_to_metric_families

from compat.comparing import lost


def describe(url):
    """Describes the metrics of a process that runs every job, since that one lists the unused ones too."""
    return describe_text(httpx.get(f"{url}/metrics", timeout=120).raise_for_status().text)


def describe_text(exposition):
    described = {}
    for family in text_string_to_metric_families(exposition):
        if family.name.startswith("treemem_") and not family.name.endswith("_created"):
            described[family.name] = {"type": family.type}
            if family.samples:
                labels = {label for sample in family.samples for label in sample.labels}
                described[family.name]["labels"] = dict.fromkeys(sorted(labels), True)
    return described


def breaks(old, new):
    """Lists what would break a query. Labels show only on samples, so a metric without any keeps its own."""
    return lost(old, {name: old.get(name, {}) | metric for name, metric in new.items()})
