"""Finds nodes by their words, their meaning and their place in the tree."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest

from treemem_core import logs
from treemem_core.languages.terms import terms
from treemem_core.models.embedder import Embedder
from treemem_core.runtime import Runtime
from treemem_core.search.cache import IDLE_SECONDS, CachedIndex, IndexCache
from treemem_core.search.layout import Array
from treemem_core.search.readable import readable_texts
from treemem_core.search.top_k import Candidate, candidates, worded
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import Version
from treemem_core.tree.state import Tree
from treemem_core.tree.views import TreeView
from treemem_schemas.api.search import Hits, Recall
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_services.recall.call import Call
from treemem_services.recall.found import Found
from treemem_services.recall.ordering import distinct, newer_first
from treemem_services.recall.reranking import RERANKED, rerank
from treemem_services.recall.rewriting import rewordings

WEIGHT_FACTOR = 5.0
# Weights are known only once the nodes are read, so a few more are read than are asked for.
_SPARE = 15
_MODEL_THREADS = 1
_MODEL_PATIENCE_SECONDS, _RERANKER_PATIENCE_SECONDS = 10, 25
log = logging.getLogger(__name__)


class RecallService:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._settings = runtime, runtime.settings
        self._hot = IndexCache(runtime.database, self._settings.index_megabytes * 2**20)
        self._early = ThreadPoolExecutor(thread_name_prefix="query")
        self._closed = threading.Event()

    def _warm_up(self) -> None:
        """Loads the models before the first recall needs them. One that fails is reported by that recall."""
        with suppress(TreememError):
            if self._settings.embedder:
                self._runtime.models.embedder(self._settings.embedder, threads=_MODEL_THREADS)
        with suppress(TreememError):
            self._runtime.models.reranker()
        terms("分词")

    def tend(self) -> None:
        """Until `close`."""
        self._warm_up()
        while not self._closed.wait(IDLE_SECONDS / 10):
            self._hot.drop_idle()

    def close(self) -> None:
        self._closed.set()
        self._early.shutdown(wait=False, cancel_futures=True)

    def begin(self, tenant: str, request: Recall, facts_first: bool = False) -> Call:
        """Has the query embedded while the caller finds out whether the fold is far enough.

        Of a turn and a memory drawn from it that say the same, the hit is the turn, unless `facts_first`.
        """
        if request.rerank and not self._settings.reranker:
            raise InvalidInput("rerank: the server has no reranker; set TREEMEM_RERANKER")
        if request.rewrite and not self._settings.llm:
            raise InvalidInput("rewrite: the server has no LLM; set TREEMEM_LLM and TREEMEM_LLM_URL")
        call = Call(tenant, request, facts_first)
        speakers = self._hot.speakers(tenant, request.space, call.dated)
        if speakers is not None and (model := self._settings.embedder):
            call.early = self._early.submit(self._embed_early, call, model, speakers)
        return call

    def recall(self, call: Call, spaces: Mapping[str, Version]) -> Hits:
        """Each space is searched as it was at its version, or later."""
        ranked = [newer_first(self._answers(call, question, spaces)) for question in self._questions(call)]
        found = distinct(filter(None, chain.from_iterable(zip_longest(*ranked))), call.request.limit)
        return Hits(items=[one.hit() for one in found], notices=list(call.notices))

    def _questions(self, call: Call) -> list[str]:
        questions = list(call.parts)
        if call.request.rewrite:
            try:
                questions += rewordings(self._runtime.models.llm(), call.request.query)
            except TreememError as error:
                call.do_without("rewriting", str(error))
        return list(dict.fromkeys(filter(None, questions)))

    def _answers(self, call: Call, question: str, spaces: Mapping[str, Version]) -> list[Found]:
        reranked = bool(self._settings.reranker) and call.request.rerank is not False
        found = [
            one for name, seen in spaces.items() for one in self._search(call, question, name, seen, reranked)
        ]
        found.sort(key=lambda one: one.score, reverse=True)
        if reranked and len(found) > 1:
            try:
                reranker = self._runtime.models.reranker(_RERANKER_PATIENCE_SECONDS)
                if reranker.supports(question):
                    return rerank(reranker, question, found)
                call.do_without("the reranker", "it reads only English")
            except TreememError as error:
                call.do_without("the reranker", str(error))
        return found

    def _search(self, call: Call, question: str, name: str, seen: Version, reranked: bool) -> list[Found]:
        most = max(call.request.limit + _SPARE, RERANKED * reranked)
        with self._hot.space(call.tenant, name, call.dated) as space:
            with space.lock:
                space.catch_up(seen)
                if not space.index.layout.size:
                    return []
                query = call.query(question, frozenset(space.index.speakers))
                begun = worded(space.index, query, call.request, call.now)
                models = space.models(self._settings.embedder, seen) if self._settings.embedder else []
            embedded = self._embed(call, models, query.subject)  # may be slow, so it holds no lock
            with space.lock:
                if not space.index.layout.size:
                    return []
                closeness = _closeness(space, *embedded, query.subject) if embedded else None
                if embedded and space.misfits:
                    call.do_without("some vectors", "the model has changed its size; give it a new name")
                chosen = candidates(space.index, query, begun, closeness, call.request, most, call.now)
                ids = {id for one in chosen for id in (one.id, one.twin, reranked and one.asked_by) if id}
        if not chosen:
            return []
        tree, texts = self._read(call, name, chosen, ids)
        tree.policy = self._runtime.policies.current(call.tenant, name)
        return _weighed(call, TreeView(tree, call.request.agent), chosen, texts)

    def _embed_early(self, call: Call, model: str, speakers: frozenset[str]) -> None:
        for question in filter(None, call.parts[:1]):
            text = call.query(question, speakers).subject
            call.vectors[model, text] = self._try_model(model, text)

    def _embed(self, call: Call, models: list[str], text: str) -> tuple[Embedder, Array] | None:
        outcome: tuple[Embedder, Array] | str = "the server has no embedding model"
        for model in models:
            if model == self._settings.embedder and call.early and not call.early.cancel():
                call.early.result()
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
                model, threads=_MODEL_THREADS, timeout=_MODEL_PATIENCE_SECONDS
            )
            if not embedder.supports(text):
                return f"{model} reads only English; TREEMEM_EMBEDDER=multilingual reads more"
            return embedder, embedder.embed([text], queries=True)[0]
        except Exception as error:
            log.warning("recall goes by words alone", extra={"error": logs.describe(error)})
            return logs.describe(error)

    def _read(
        self, call: Call, name: str, chosen: list[Candidate], ids: set[str]
    ) -> tuple[Tree, dict[str, str]]:
        statuses = [
            "active",
            *["superseded"] * bool(call.request.valid_at),
            *["archived"] * call.request.include_archived,
            *["quarantined"] * call.request.include_quarantined,
        ]
        with self._runtime.database.of(call.tenant).read() as connection:
            space = SpaceReader(connection, call.tenant, name)
            nodes = {node.id: node for node in space.nodes(ids) if node.status in statuses}
            for one in chosen if call.request.valid_at else ():
                if one.id in nodes and nodes[one.id].version != one.version:
                    nodes |= {old.id: old for old in space.history(one.id) if old.version == one.version}
            texts = readable_texts(connection, space.id, nodes.values())
        return replace(space.tree, nodes=nodes), texts


def _weighed(call: Call, view: TreeView, chosen: list[Candidate], texts: dict[str, str]) -> list[Found]:
    nodes, found = view.tree.nodes, []
    for one in chosen:
        if node := nodes.get(one.id):
            twin = nodes.get(one.twin or "")
            one.why["weight"] = WEIGHT_FACTOR * max(view.weight(node), view.weight(twin) if twin else 0)
            shown = twin if twin and call.facts_first else node
            found.append(Found(view, shown, one, texts[shown.id], texts.get(one.asked_by or "", "")))
    return found


def _closeness(space: CachedIndex, embedder: Embedder, vector: Array, text: str) -> Array:
    return embedder.z_scores(space.cosines(embedder.name, vector), text)
