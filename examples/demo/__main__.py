"""Shows treemem at work, end to end, on real servers. A false claim ends the demo with status 1."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import psycopg
from agents import AGENTS, CUSTOMERS, EVENTS_EACH, PURCHASES, Purchase, customer
from harness import claim, scrape, show, step, temporary_stack, treemem, treemem_json

from treemem import Memory
from treemem_infra.programs import kafka_download_error

TOTAL = AGENTS * EVENTS_EACH
TIMEOUT_SECONDS = 300


def start_agent(name: object) -> subprocess.Popen[bytes]:
    """Runs agents.py, as the writer with this number or as the buyer in this language."""
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("agents.py"), str(name)], stdout=subprocess.PIPE
    )


def emit_and_kill_a_worker(memory: Memory, embedded: bool) -> None:
    """Shows that every event is applied once and in order, although a worker is killed meanwhile."""
    processes = treemem_json("status")["processes"]
    claim(f"running: {', '.join(processes)}", all(process["running"] for process in processes.values()))

    name, killed = (
        ("api", "the process that folds them") if embedded else ("fold-1", "one of two fold workers")
    )
    step(f"{AGENTS} agent processes emit {TOTAL:,} events, and {killed} is killed")
    agents = [start_agent(number) for number in range(AGENTS)]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while scrape()[1]["treemem_events_total"] < TOTAL / 10 and time.monotonic() < deadline:
        time.sleep(0.1)
    victim, folded = processes[name]["pid"], scrape()[1]["treemem_events_total"]
    os.killpg(victim, signal.SIGKILL)
    claim(f"SIGKILL hit {name} (pid {victim}) mid-stream, at about {folded:,.0f} folded", 0 < folded < TOTAL)

    acknowledged = defaultdict(list)
    for number, agent in enumerate(agents):
        for space, position in json.loads(agent.communicate()[0] or "[]"):
            acknowledged[space, f"agent-{number}"].append(position)
    count = sum(map(len, acknowledged.values()))
    routes = (
        "all sent through the API" if embedded else "half sent straight to Kafka and half through the API"
    )
    claim(f"the log acknowledged {count:,} events, {routes}", count == TOTAL)

    # A write whose reply was lost is sent again. Its receipt then has the position of a second copy, which
    # the fold skips as a duplicate. So the comparison is of the events' ids.
    id_at, applied = {}, defaultdict(list)
    for space in map(customer, range(CUSTOMERS)):
        for event in memory.space(space).events(after="latest"):
            id_at[event.position] = event.id
            if event.outcome == "applied" and event.agent:  # the workers' own events name no agent
                applied[space, event.agent].append(event.id)
    written = {writer: list(map(id_at.get, positions)) for writer, positions in acknowledged.items()}
    claim(f"each was applied once, in its agent's order, across {CUSTOMERS} spaces", applied == written)
    restarted = treemem_json("status")["processes"][name]
    claim(f"the supervisor started {name} again (pid {restarted['pid']})", restarted["pid"] != victim)


def die_and_resume(language: str, purchase: Purchase) -> None:
    """Shows that a new agent can continue the task of one that was killed."""
    step(f"An agent dies in the middle of the task {purchase.task}, and a new one resumes it")
    agent = start_agent(language)
    agent.communicate()
    claim("buyer-1 took a snapshot, lowered the budget, and was killed", agent.returncode == -signal.SIGKILL)
    with Memory(purchase.space, agent="buyer-2") as successor:
        recovery = successor.resume(purchase.task)
        at_snapshot = {
            node.text for node in successor.nodes(as_of=successor.snapshots(purchase.task)[-1].position)
        }
    show(recovery.text)
    constraints = purchase.constraints | {"budget": purchase.new_budget}
    wanted = {*constraints.values(), *purchase.results, purchase.preference}
    lines = recovery.text.splitlines()
    claim(f"buyer-2 is at the stage {recovery.stage}", recovery.stage == purchase.stages[1])
    claim(
        "it has the three constraints with the new budget, both results and the preference",
        {line[2:] for line in lines if line.startswith("- ")} == wanted,
    )
    claim("the headings are in the task's language", set(purchase.headings) <= set(lines))
    claim(
        f"it read {recovery.read} nodes, skipped none, and passed the checks {', '.join(recovery.checks)}",
        recovery.read == len(wanted) and not recovery.skipped and all(recovery.checks.values()),
    )
    old = purchase.constraints["budget"]
    claim(f"as of the snapshot: {old}", old in at_snapshot and purchase.new_budget not in at_snapshot)


def drop_and_rebuild(memory: Memory) -> None:
    """Shows that the database can be dropped, and rebuilt from the log to the same digests."""
    step("Postgres's tables are dropped, and rebuilt from the log")
    before = {space: memory.space(space).digest() for space in memory.spaces()}
    with psycopg.connect(os.environ["TREEMEM_DATABASE_URL"], autocommit=True) as postgres:
        # This table first, as treemem's own transactions do, or the drop could deadlock with one.
        postgres.execute("LOCK TABLE treemem.checkpoints; DROP SCHEMA treemem CASCADE")
        tables = postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'treemem'").fetchall()
    claim("DROP SCHEMA treemem CASCADE left no table", not tables)
    show(f"$ treemem rebuild\n{treemem('rebuild')}")
    after = {space: memory.space(space).digest() for space in memory.spaces()}
    claim(
        f"all {len(after)} spaces have the digest that they had; alice's is {after['alice'][:16]}…",
        after == before and len(after) == CUSTOMERS + len(PURCHASES),
    )
    show(f"$ treemem verify\n{treemem('verify')}")


def replay_from_a_snapshot(memory: Memory, purchase: Purchase) -> None:
    """Shows that a replay lists exactly what has changed since a snapshot."""
    step("A replay from a snapshot's offset")
    space = memory.space(purchase.space)
    command = ["replay", "--space", space.name, "--from", space.snapshots(purchase.task)[-1].position]
    show(f"$ treemem {' '.join(command)}\n{treemem(*command)}")
    replayed = treemem_json(*command)
    changes = [(change["before"]["text"], change["after"]["text"]) for change in replayed["changes"]]
    claim("only the budget changed since", changes == [(purchase.constraints["budget"], purchase.new_budget)])
    claim("the replayed tree has the live tree's digest", replayed["digest"] == space.digest())


def recall(memory: Memory) -> None:
    """Shows that recall finds a memory by its meaning in English, and by a word in Chinese."""
    step("Recall, by meaning and by words")
    for purchase, query, expected in (
        (PURCHASES["en"], "how much money can we spend?", PURCHASES["en"].new_budget),
        (PURCHASES["zh"], "质保", PURCHASES["zh"].preference),
    ):
        space = memory.space(purchase.space)
        space.settle(timeout=TIMEOUT_SECONDS)
        hits = space.recall(query, limit=3)
        show("\n".join([f"recall({query!r})", *(f"  {hit.score:.2f}  {hit.text}" for hit in hits)]))
        claim(f"the first hit is: {expected}", hits[0].text == expected)
        space.settle()


def scrape_metrics() -> None:
    """Shows that the metrics agree with what the demo has done."""
    step("A scrape of /metrics")
    text, sums = scrape()
    shown = (
        "events_total",
        "recoveries_total",
        "recovery_seconds_count",
        "job_seconds_count",
        "queue_backlog",
    )
    shown += ('nodes{status="active"}', "spaces", "parked_spaces", "dead_letters_total", "server_up")
    prefixes = tuple(f"treemem_{name}" for name in shown)
    show("\n".join(line for line in text.splitlines() if line.startswith(prefixes)))
    appended = sums["treemem_appends_total"]
    claim(
        f"all {appended:,.0f} appended records are folded", appended == sums["treemem_events_total"] > TOTAL
    )
    claim(
        "both recoveries succeeded",
        sums["treemem_recoveries_total:ok"] == sums["treemem_recoveries_total"] == 2,
    )
    claim(
        "no dead letter, no parked space",
        not sums["treemem_dead_letters_total"] + sums["treemem_parked_spaces"],
    )


def main() -> None:
    started = time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    cause = "--embedded was given" if "--embedded" in sys.argv else kafka_download_error()
    if cause:
        step(f"THIS DEMO RUNS EMBEDDED, WITHOUT KAFKA: {cause}")
        step("A stack for this demo alone: a log in SQLite, Postgres with pgvector, and one process")
    else:
        step("A stack for this demo alone: Apache Kafka, Postgres with pgvector, Valkey and Celery workers")
    with temporary_stack(bool(cause)), Memory("demo", timeout=TIMEOUT_SECONDS) as memory:
        emit_and_kill_a_worker(memory, bool(cause))
        for language, purchase in PURCHASES.items():
            die_and_resume(language, purchase)
        drop_and_rebuild(memory)
        replay_from_a_snapshot(memory, PURCHASES["en"])
        recall(memory)
        scrape_metrics()
    print(f"\nEvery claim held. That took {time.monotonic() - started:.0f} s; the demo's stack is deleted.")


main()
