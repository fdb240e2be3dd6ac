"""Declares every metric. None has a label for a space or a tenant."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

# These are counted by the process that does the work.
JOB_SECONDS = Histogram("treemem_job_seconds", "Time that a job ran.", ["job_name"], buckets=_BUCKETS)
JOB_FAILURES = Counter("treemem_job_failures_total", "Jobs that raised.", ["job_name"])
FORWARDED = Counter("treemem_forwarded_records_total", "Records sent on from their space's former partition.")
PLAIN_RECORDS = Counter(
    "treemem_plain_records_total", "Events folded that were not sealed, with encryption on."
)
EMBED_FAILURES = Counter("treemem_embed_failures_total", "Texts on which the model failed.")
EXTRACT_FAILURES = Counter(
    "treemem_extract_failures_total", "Turns, memories and tasks that extraction raised on and passed over."
)
EXTRACTED = Counter(
    "treemem_extracted_total",
    "What extraction appended: `active` and `pending` nodes, and each `repeat`, `change`, `replacement` and "
    "`forgotten` node.",
    ["kind"],
)
LLM_CALLS = Counter(
    "treemem_llm_calls_total",
    "Calls for facts and summaries: `ok`, `repaired`, `unusable`, `refused` or `unavailable`.",
    ["result"],
)
VERIFIER_CALLS = Counter(
    "treemem_verifier_calls_total",
    "Calls to the second LLM, with the same results as the first's.",
    ["result"],
)
VERIFIED_FACTS = Counter(
    "treemem_verified_facts_total", "Facts put to the second LLM: `confirmed` or `unconfirmed`.", ["verdict"]
)
LLM_TOKENS = Counter("treemem_llm_tokens_total", "Tokens that extraction, its verifier and summaries spent.")
LLM_FALLBACKS = Counter("treemem_llm_fallbacks_total", "Turns that the LLM kept failing on, read without it.")
READER_FALLBACKS = Counter(
    "treemem_reader_fallbacks_total",
    "Batches extracted without the reading model, which could not be loaded.",
)
UPKEEP = Counter(
    "treemem_upkeep_total",
    "Nodes `archived`, `purged` or `merged`, and `summaries`, `overviews` and `findings` made.",
    ["action"],
)
REQUEST_SECONDS = Histogram(
    "treemem_request_seconds",
    "Time that the API took to answer. For a stream, it is the time until the stream began.",
    ["route", "status"],
    buckets=_BUCKETS,
)
WATCHERS = Gauge("treemem_watchers", "Open streams of `watch`.", multiprocess_mode="livesum")
RECOVERIES = Counter("treemem_recoveries_total", "Resumes: `ok`, `failed_check` or `error`.", ["result"])
RECOVERY_SECONDS = Histogram(
    "treemem_recovery_seconds", "Time that a resume took, its wait for the fold included.", buckets=_BUCKETS
)
RECALLED_NODES = Counter("treemem_recalled_nodes_total", "Nodes that recall returned.")


@dataclass(frozen=True)
class Derived:
    """A figure about the whole system, which the API reads from the servers at each scrape."""

    name: str
    help: str
    label: str | None = None

    def family(self, values: float | dict[str, float] | dict[str, int]) -> Metric:
        """Returns the metric with these values: one number, or a number for each value of its label."""
        kind = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        family = kind(self.name, self.help, labels=[self.label] if self.label else [])
        for label, value in values.items() if isinstance(values, dict) else [("", values)]:
            family.add_metric([label] if self.label else [], value)
        return family


APPENDS = Derived("treemem_appends_total", "Records appended to the log, by any writer.", "partition")
EVENTS = Derived("treemem_events_total", "Events folded: `applied`, `duplicate` or `rejected`.", "outcome")
DEAD_LETTERS = Derived("treemem_dead_letters_total", "Records passed over as malformed or misplaced.")
LAG_EVENTS = Derived("treemem_fold_lag_events", "Records not yet folded.", "partition")
LAG_SECONDS = Derived("treemem_fold_lag_seconds", "Age of the oldest record not yet folded.", "partition")
PROJECTION_LAG = Derived(
    "treemem_projection_lag_seconds", "Age of the oldest change that a projection has not read.", "projection"
)
SET_ASIDE = Derived("treemem_set_aside_items", "Events and nodes that a job has given up on.", "job_name")
STOPPED = Derived("treemem_fold_stopped_partitions", "Partitions whose fold stopped because the log changed.")
PARKED = Derived("treemem_parked_spaces", "Spaces that wait for an operator.")
BACKLOG = Derived(
    "treemem_queue_backlog",
    "Work that is due: events to fold, nodes to index, embed or extract from.",
    "queue",
)
BACKOFFS = Derived(
    "treemem_extract_holds", "What holds extraction back: a failing LLM or space, or a spent budget."
)
EMBED_BACKOFFS = Derived("treemem_embed_holds", "1 if nodes wait because the embedding model is failing.")
UNARCHIVED = Derived("treemem_unarchived_events", "Records folded, and not yet in the archive.")
ARCHIVE_PROBLEMS = Derived(
    "treemem_archive_problems", "Partitions whose last upkeep failed, in the archive or in a space."
)
ERASURES = Derived("treemem_pending_erasures", "Spaces whose log still holds erased text.")
ERASURE_SECONDS = Derived("treemem_pending_erasure_seconds", "Age of the oldest erasure not yet finished.")
FLAGS = Derived(
    "treemem_flags", "Signs of poisoning in the last hour: a `burst`, or a `dominant` node.", "kind"
)
OVER_QUOTA = Derived(
    "treemem_tenants_over_quota", "Tenants over their `stored_bytes` or `events_per_second`.", "quota"
)
QUEUE_MESSAGES = Derived("treemem_queue_messages", "Celery messages that no worker has taken.", "queue")
SPACES = Derived("treemem_spaces", "Spaces.")
NODES = Derived("treemem_nodes", "Memories and observations.", "status")
DATABASE_BYTES = Derived("treemem_database_bytes", "Size of the tables and their indexes.")
FEEDBACK = Derived("treemem_feedback_total", "Verdicts given on recalled nodes.", "verdict")
SERVER_UP = Derived(
    "treemem_server_up",
    "1 if `kafka`, `postgres` or `valkey` answered this scrape. A further database is `postgres-<name>`.",
    "server",
)


class _FixedCollector(Collector):
    """Gives prometheus-client metrics that have already been read."""

    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def exposition(derived: Iterable[Metric] = ()) -> bytes:
    """Returns the text of a scrape: the `derived` metrics, and those that have been counted.

    The counts are this process's, or those of all processes that share its PROMETHEUS_MULTIPROC_DIR.
    """
    registry = REGISTRY
    if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry) + generate_latest(_FixedCollector(derived))
