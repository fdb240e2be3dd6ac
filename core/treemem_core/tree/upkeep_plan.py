"""Decides what upkeep should do to a space. It reads no content, and its caller tells it the time.

It goes through the space's nodes twice, a page at a time, and keeps nothing of most. A plan has about
`MAX_PLANNED_NODES` to archive at most, and as many to purge. What does not fit is left for the next.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.protection import Protection, is_lasting_passage
from treemem_core.tree.state import NodeState, Tree, Usage
from treemem_core.tree.views import TreeView
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

MAX_PLANNED_NODES = 50_000
_NODES_PROTECTED_PER_SNAPSHOT = 32
_MAX_SUMMARY_INPUTS = 50
_MAX_SUMMARY_GROUPS = 10_000
_MAX_TRIMMED_HISTORIES = 10_000


class Page(NamedTuple):
    """Holds some nodes without their content, in order of creation, with their usage and sizes in bytes."""

    nodes: list[NodeState]
    usage: dict[str, Usage]
    sizes: Mapping[str, int]


class Seen(NamedTuple):
    """Says how a node stood when a plan was made."""

    id: str
    position: Position
    task: str | None


@dataclass
class Plan:
    """Lists what upkeep should do to one space."""

    # What the plan was made for. It need not hold any node.
    tree: Tree
    # The reason for archiving each node, by its id.
    archive: dict[str, str] = field(default_factory=dict)
    # The path and the input nodes of each new summary.
    summarise: list[tuple[str, list[str]]] = field(default_factory=list)
    purge: list[str] = field(default_factory=list)
    # For each node, the version below which content is dropped.
    old_versions: dict[str, int] = field(default_factory=dict)
    # For each task, the position before which snapshots are dropped.
    old_snapshots: dict[str, Position] = field(default_factory=dict)
    # The memories that stay because a snapshot has them.
    protected: set[str] = field(default_factory=set)
    # The nodes that are live although they were purged, as when their summary is erased.
    refill: list[NodeState] = field(default_factory=list)
    # Each node that is archived or purged, by its id.
    seen: dict[str, Seen] = field(default_factory=dict)
    # Whether more is to be archived or purged than one plan has room for.
    is_cut_short: bool = False


def plan_upkeep(
    tree: Tree, sizes: Mapping[str, int], policy: Policy, now: datetime, safe_before: str
) -> Plan:
    """Does what `plan_in_pages` does, for a whole tree. `sizes` gives the bytes of each node's content."""
    page = Page(sorted(tree.nodes.values(), key=attrgetter("created_position", "id")), tree.usage, sizes)
    return plan_in_pages(tree, lambda: [page], policy, now, safe_before)


def plan_in_pages(
    tree: Tree, read_pages: Callable[[], Iterable[Page]], policy: Policy, now: datetime, safe_before: str
) -> Plan:
    """Chooses the nodes to archive, summarise and purge, and the versions and snapshots to drop.

    The tree needs only its tasks and snapshots, and takes on `policy`, since weights depend on it.
    `read_pages` must give the same nodes each time. The log's archive has every event before the position
    `safe_before`, so only content written before it may be dropped. Nothing is written, so a dry run uses
    this too.
    """
    tree.policy = policy
    planner = _Planner(tree, policy, now)
    for page in read_pages():
        planner.survey(page, safe_before)
    planner.end_survey()
    for page in read_pages():
        planner.choose(page)
    return planner.finish()


class _Ranked(NamedTuple):
    """A node that may be archived for lack of room. The least of these goes first."""

    is_original: bool
    is_active: bool
    weight: float
    position: Position
    node: Seen


class _Planner:
    """Counts what the space holds in a first pass, and chooses the nodes to archive in a second."""

    def __init__(self, tree: Tree, policy: Policy, now: datetime) -> None:
        self._tree, self._policy, self._now = tree, policy, now
        self._plan, self._protection = Plan(tree), Protection(tree)
        self._snapshots: dict[str, list[Position]] = defaultdict(list)
        for snapshot in tree.snapshots:
            self._snapshots[snapshot.task].append(snapshot.position)
        self._live_count = 0
        # For each session, how many turns it has, less those that the second pass has come to.
        self._turns_to_come: Counter[str | None] = Counter()
        self._bulky: list[tuple[datetime, Position, str]] = []
        self._excess_bulky: set[str] = set()
        # For each task that has snapshots, the weight, the creation and the id of each of its memories.
        self._memories: dict[str, list[tuple[float, Position, str]]] = defaultdict(list)
        # The inputs of summaries, in order of creation: by whether they are turns, their session and path.
        self._compactable: dict[tuple[bool, str | None, str], list[_Ranked]] = {}
        self._chosen_count = 0
        self._lightest: list[_Ranked] = []

    def survey(self, page: Page, safe_before: str) -> None:
        """Counts a page's nodes, and plans what to drop of their content."""
        view = self._view(page)
        for node in page.nodes:
            if node.layer != "branch" and node.position < safe_before and not node.purged:
                self._plan_dropping(node, page.usage.get(node.id))
            if node.purged and node.status in ("active", "superseded"):
                self._plan.refill.append(node)
        for node in filter(_takes_room, page.nodes):
            self._live_count += 1
            if node.layer == "observation":
                self._turns_to_come[node.session] += 1
                if page.sizes.get(node.id, 0) >= self._policy.bulky_bytes:
                    self._bulky.append((node.updated_at, node.position, node.id))
            elif node.task in self._snapshots and node.status == "active" and not is_episode_or_page(node):
                self._memories[node.task].append((view.weight(node), node.created_position, node.id))

    def end_survey(self) -> None:
        """Plans which snapshots go, and protects the heaviest memories of those that stay."""
        self._excess_bulky = {node_id for *_, node_id in sorted(self._bulky)[: -self._policy.bulky_kept]}
        for task, positions in self._snapshots.items():
            kept = sorted(positions)[-self._policy.snapshots_kept :]
            if len(kept) < len(positions):
                self._plan.old_snapshots[task] = kept[0]
            heaviest = sorted(self._memories.pop(task, ()), key=itemgetter(0), reverse=True)
            for position in kept:
                existing = (node_id for _, created, node_id in heaviest if created < position)
                self._plan.protected.update(islice(existing, _NODES_PROTECTED_PER_SNAPSHOT))

    def choose(self, page: Page) -> None:
        """Chooses the nodes of a page that go for a reason of their own, and ranks the others."""
        view = self._view(page)
        for node in filter(_takes_room, page.nodes):
            if node.layer == "observation":
                self._turns_to_come[node.session] -= 1
            if self._is_protected(node):
                continue
            seen, weight = Seen(node.id, node.position, node.task), view.weight(node)
            ranked = _Ranked(not node.overview, node.status == "active", weight, node.position, seen)
            if reason := self._reason_to_archive(node, weight):
                if self._has_room():
                    self._archive(seen, reason)
            elif (group := self._summary_group(node)) and group in self._compactable:
                if self._has_room():
                    self._compactable[group].append(ranked)
            elif group and len(self._compactable) < _MAX_SUMMARY_GROUPS:
                self._compactable[group] = [ranked]  # It takes no room yet, since it may stay alone.
            elif self._live_count > self._policy.capacity:
                self._lightest.append(ranked)
        if len(self._lightest) > 1.5 * MAX_PLANNED_NODES:
            self._lightest = heapq.nsmallest(MAX_PLANNED_NODES, self._lightest)

    def finish(self) -> Plan:
        """Plans the summaries, and then archives the lightest nodes until the space is within capacity."""
        plan = self._plan
        for (_, _, path), nodes in self._compactable.items():
            for start in range(0, len(nodes), _MAX_SUMMARY_INPUTS):
                self._summarise(path, nodes[start : start + _MAX_SUMMARY_INPUTS])
        if not plan.is_cut_short:  # or the nodes that are left for the next plan might make room
            excess = self._live_count - len(plan.archive) + len(plan.summarise) - self._policy.capacity
            room = max(0, MAX_PLANNED_NODES - len(plan.archive))
            for ranked in heapq.nsmallest(min(excess, room), self._lightest):
                self._archive(ranked.node, "over_capacity")
            plan.is_cut_short = room < excess and room <= len(self._lightest)
        plan.is_cut_short |= len(plan.purge) == MAX_PLANNED_NODES
        return plan

    def _view(self, page: Page) -> TreeView:
        return TreeView(replace(self._tree, usage=page.usage))

    def _plan_dropping(self, node: NodeState, usage: Usage | None) -> None:
        removed_at = {"archived": node.archived_at, "discarded": node.updated_at}.get(node.status)
        versions, oldest_kept = self._plan.old_versions, node.last_version - self._policy.versions_kept + 1
        if removed_at and self._now - removed_at >= timedelta(days=self._policy.grace_days):
            if len(self._plan.purge) < MAX_PLANNED_NODES:
                self._plan.purge.append(node.id)
                self._plan.seen[node.id] = Seen(node.id, node.position, node.task)
        elif oldest_kept > (usage.emptied_below if usage else 1) and len(versions) < _MAX_TRIMMED_HISTORIES:
            versions[node.id] = oldest_kept

    def _is_protected(self, node: NodeState) -> bool:
        extracted_through = self._tree.space.extracted.get("facts", "")
        awaits_extraction = node.layer == "observation" and (node.stated or "") > extracted_through
        # A live node that was purged awaits a refill.
        is_waiting = awaits_extraction or bool(node.purged) or node.status == "pending"
        return is_waiting or node.id in self._plan.protected or self._protection.covers(node)

    def _reason_to_archive(self, node: NodeState, weight: float) -> str | None:
        if node.status == "active" and node.expires_at and node.expires_at <= self._now:
            return "expired"
        if node.status == "active" and weight < self._policy.threshold:
            return "light"
        return "bulky" if node.id in self._excess_bulky else None

    def _summary_group(self, node: NodeState) -> tuple[bool, str | None, str] | None:
        """Returns the group to summarise a node with, if it lies too deep or is a long session's old turn."""
        policy, stays_whole = self._policy, node.key or node.expires_at or node.overview
        if node.status != "active" or stays_whole or is_episode_or_page(node):
            return None
        if node.layer != "observation":
            depth = max(policy.depth, 2 if node.task else 1)  # a task's nodes stay in their task
            is_too_deep = node.path.count("/") >= depth
            return (False, None, "/".join(node.path.split("/")[:depth])) if is_too_deep else None
        age = (self._tree.space.clock or node.updated_at) - node.updated_at
        is_far_back = self._turns_to_come[node.session] >= policy.session_turns
        is_old = is_far_back and age >= timedelta(days=policy.compact_after_days)
        return (True, node.session, node.path) if is_old else None

    def _summarise(self, path: str, inputs: list[_Ranked]) -> None:
        if len(inputs) == 1:  # a lone node gets no summary
            self._lightest += inputs
            return
        self._plan.summarise.append((path, [ranked.node.id for ranked in inputs]))
        for ranked in inputs:
            self._archive(ranked.node, "compacted")

    def _has_room(self) -> bool:
        """Counts a node that is to be archived, and returns whether the plan has room for it."""
        self._chosen_count += 1
        self._plan.is_cut_short = self._chosen_count > MAX_PLANNED_NODES
        return not self._plan.is_cut_short

    def _archive(self, node: Seen, reason: str) -> None:
        self._plan.archive[node.id], self._plan.seen[node.id] = reason, node


def _takes_room(node: NodeState) -> bool:
    """Returns whether a node counts towards its space's capacity. Documents stay whole, and do not."""
    is_live = node.status in ("active", "superseded", "pending")
    return is_live and node.layer != "branch" and not is_lasting_passage(node)
