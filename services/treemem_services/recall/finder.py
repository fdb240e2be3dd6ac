"""Finds nodes by their words, their meaning and their place in the tree."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, zip_longest

from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.search.choosing import Candidate, candidates
from treemem_core.search.hot import HotSpace, HotTier
from treemem_core.search.layout import Array
from treemem_core.search.query import understand
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import Version
from treemem_core.text.models.embedder import Embedder
from treemem_core.text.questions import parts
from treemem_core.text.terms import terms
from treemem_core.tree.views import Viewpoint
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_schemas.reads import Recall
from treemem_schemas.results import Hits
from treemem_services.recall.found import Found
from treemem_services.recall.ordering import distinct, newer_first
from treemem_services.recall.reranking import RERANKED, rerank
from treemem_services.recall.rewriting import rewordings

WEIGHT_FACTOR = 5.0
# Weights are known only once the nodes are read, so a few more are read than are asked for.
_SPARE = 15
_MODEL_THREADS = 2
_MODEL_PATIENCE_SECONDS, _RERANKER_PATIENCE_SECONDS = 10, 25
log = logging.getLogger(__name__)


@dataclass
class _Call:
    tenant: str
    request: Recall
    facts_first: bool
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    notices: dict[str, None] = field(default_factory=dict)
    vectors: dict[tuple[str, str], tuple[Embedder, Array] | str] = field(default_factory=dict)

    def do_without(self, what: str, cause: str) -> None:
        self.notices[f"recall goes without {what}: {cause}"] = None


class Finder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._settings = runtime, runtime.settings
        self._hot = HotTier(runtime.database, self._settings.index_megabytes * 2**20)

    def warm_up(self) -> None:
        """Loads the models before the first recall needs them. One that fails is reported by that recall."""
        with suppress(TreememError):
            if self._settings.embedder:
                self._runtime.models.embedder(self._settings.embedder, threads=_MODEL_THREADS)
        with suppress(TreememError):
            self._runtime.models.reranker()
        terms("分词")

    def recall(
        self, tenant: str, request: Recall, spaces: Mapping[str, Version], facts_first: bool = False
    ) -> Hits:
        """Each space is searched as it was at its version, or later.

        Of a turn and a memory drawn from it that say the same, the hit is the turn, unless `facts_first`.
        """
        if request.rerank and not self._settings.reranker:
            raise InvalidInput("rerank: the server has no reranker; set TREEMEM_RERANKER")
        if request.rewrite and not self._settings.llm:
            raise InvalidInput("rewrite: the server has no LLM; set TREEMEM_LLM and TREEMEM_LLM_URL")
        call = _Call(tenant, request, facts_first)
        ranked = [newer_first(self._answers(call, question, spaces)) for question in self._questions(call)]
        found = distinct(filter(None, chain.from_iterable(zip_longest(*ranked))), request.limit)
        return Hits(items=[one.hit() for one in found], notices=list(call.notices))

    def _questions(self, call: _Call) -> list[str]:
        questions = parts(call.request.query)
        if call.request.rewrite:
            try:
                questions += rewordings(self._runtime.models.llm(), call.request.query)
            except TreememError as error:
                call.do_without("rewriting", str(error))
        return list(dict.fromkeys(filter(None, questions)))

    def _answers(self, call: _Call, question: str, spaces: Mapping[str, Version]) -> list[Found]:
        reranked = bool(self._settings.reranker) and call.request.rerank is not False
        most = max(call.request.limit + _SPARE, RERANKED * reranked)
        found = [
            one
            for name, seen in spaces.items()
            for one in self._read(call, name, self._search(call, question, name, seen, most), reranked)
        ]
        found.sort(key=lambda one: one.score, reverse=True)
        if reranked and len(found) > 1:
            try:
                reranker = self._runtime.models.reranker(_RERANKER_PATIENCE_SECONDS)
                if reranker.reads(question):
                    return rerank(reranker, question, found)
                call.do_without("the reranker", "it reads only English")
            except TreememError as error:
                call.do_without("the reranker", str(error))
        return found

    def _search(self, call: _Call, question: str, name: str, seen: Version, most: int) -> list[Candidate]:
        with self._hot.space(
            call.tenant, name, dated=bool(call.request.valid_at or call.request.include_archived)
        ) as space:
            with space.lock:
                space.catch_up(seen)
                if not space.index.layout.size:
                    return []
                query = understand(question, space.index.speakers, call.now.date())
                models = space.models(self._settings.embedder, seen) if self._settings.embedder else []
            embedded = self._embed(call, models, query.subject)  # may be slow, so it holds no lock
            with space.lock:
                if not space.index.layout.size:
                    return []
                closeness = _closeness(space, *embedded, query.subject) if embedded else None
                if embedded and space.misfits:
                    call.do_without("some vectors", "the model has changed its size; give it a new name")
                return candidates(space.index, query, closeness, call.request, most, call.now)

    def _embed(self, call: _Call, models: list[str], text: str) -> tuple[Embedder, Array] | None:
        outcome: tuple[Embedder, Array] | str = "the server has no embedding model"
        for model in models:
            if (model, text) not in call.vectors:
                call.vectors[model, text] = self._try_model(model, text)
            if not isinstance(outcome := call.vectors[model, text], str):
                return outcome
        call.do_without("meaning, by words alone", str(outcome))
        return None

    def _try_model(self, model: str, text: str) -> tuple[Embedder, Array] | str:
        """The query's vector, or why there is none."""
        try:
            embedder = self._runtime.models.embedder(
                model, threads=_MODEL_THREADS, patience=_MODEL_PATIENCE_SECONDS
            )
            if not embedder.reads(text):
                return f"{model} reads only English; TREEMEM_EMBEDDER=multilingual reads more"
            return embedder, embedder.embed([text], queries=True)[0]
        except Exception as error:
            log.warning("recall goes by words alone", extra={"error": logs.describe(error)})
            return logs.describe(error)

    def _read(self, call: _Call, name: str, chosen: list[Candidate], with_questions: bool) -> list[Found]:
        """Content comes from the store alone, so the index can never show what has been taken out."""
        if not chosen:
            return []
        ids = {id for one in chosen for id in (one.id, one.twin, with_questions and one.asked_by) if id}
        statuses = [
            "active",
            *["superseded"] * bool(call.request.valid_at),
            *["archived"] * call.request.include_archived,
            *["quarantined"] * call.request.include_quarantined,
        ]
        with self._runtime.database.of(call.tenant).read() as connection:
            space = SpaceReader(connection, call.tenant, name)
            space.tree.policy = self._runtime.policies.lately(call.tenant, name)
            nodes = {node.id: node for node in space.nodes(ids) if node.status in statuses}
            for one in chosen if call.request.valid_at else ():
                if one.id in nodes and nodes[one.id].version != one.version:
                    nodes |= {old.id: old for old in space.history(one.id) if old.version == one.version}
        view, found = Viewpoint(space.tree, call.request.agent), []
        for one in chosen:
            if node := nodes.get(one.id):
                twin = nodes.get(one.twin or "", node)
                weighed = replace(
                    one, why=one.why | {"weight": WEIGHT_FACTOR * max(map(view.weight, (node, twin)))}
                )
                found.append(
                    Found(view, twin if call.facts_first else node, weighed, nodes.get(one.asked_by or ""))
                )
        return found


def _closeness(space: HotSpace, embedder: Embedder, vector: Array, text: str) -> Array:
    return embedder.closeness(space.cosines(embedder.name, vector), text)
