"""Finds nodes by their words, their meaning and their place in the tree."""

import logging
import math
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest

from treemem_core import logs
from treemem_core.languages.passages import PASSAGE_BYTES
from treemem_core.languages.retractions import has_retraction
from treemem_core.prompts.screening import awaits_quarantine
from treemem_core.prompts.step_view import StepView
from treemem_core.runtime import Runtime
from treemem_core.search.cache import IDLE_SECONDS, IndexCache
from treemem_core.search.filters import passes_filters
from treemem_core.search.readable import readable_texts
from treemem_core.search.top_k import Candidate
from treemem_core.store import checkpoints
from treemem_core.store.database import Database
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import Version
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.state import NodeState
from treemem_schemas.api import Hits, Recall
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_schemas.ids import stream_key
from treemem_services.recall.match import Match, best_first
from treemem_services.recall.ordering import deduplicate, demote_outdated
from treemem_services.recall.reranking import RERANKED_MATCHES, rerank
from treemem_services.recall.rewriting import rewordings
from treemem_services.recall.space_search import SpaceSearch
from treemem_services.recall.state import QueryVector, RecallState

# What a node's weight, from 0 to 1, adds to its score.
WEIGHT_FACTOR = 5.0
# Weights are known only once the nodes are read, so a few more nodes are read than are asked for.
_EXTRA_CANDIDATES = 15
_EMBEDDER_THREADS = 1
# How long a recall waits for a model that is still loading, before it goes on without it.
_EMBEDDER_TIMEOUT_SECONDS = 10
_RERANKER_TIMEOUT_SECONDS = 25
log = logging.getLogger(__name__)


class RecallService:
    """Answers recalls in two steps, `begin` and `recall`. It is safe to share between threads.

    A model that is missing, slow or failing never fails a recall. The recall goes on without it, and says so
    in its notices.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self._indexes = IndexCache(self._settings.index_megabytes * 2**20)
        self._prefetch_pool = ThreadPoolExecutor(thread_name_prefix="query")

    def maintain(self, stop: threading.Event) -> None:
        """Loads the models before a recall needs them, and then frees idle indexes until `stop` is set."""
        # A model that fails to load is reported by the first recall that needs it.
        with suppress(TreememError):
            if self._settings.embedder:
                self._runtime.models.embedder(self._settings.embedder, threads=_EMBEDDER_THREADS)
        with suppress(TreememError):
            self._runtime.models.reranker()
        while not stop.wait(IDLE_SECONDS / 10):
            self._indexes.drop_idle()

    def close(self) -> None:
        """Cancels the prefetches that have not started, and does not wait for the others."""
        self._prefetch_pool.shutdown(wait=False, cancel_futures=True)

    def begin(self, tenant: str, request: Recall, prefer_facts: bool = False) -> RecallState:
        """Checks a request, and starts to embed its query on a thread while the caller waits for the fold.

        Of a turn and a fact extracted from it that say the same, the hit is the turn, unless `prefer_facts`.
        """
        if request.rerank and not self._settings.reranker:
            raise InvalidInput("rerank: the server has no reranker; set TREEMEM_RERANKER")
        if request.rewrite and not self._settings.llm:
            raise InvalidInput("rewrite: the server has no LLM; set TREEMEM_LLM and TREEMEM_LLM_URL")
        state = RecallState(tenant, request, prefer_facts)
        # The text to embed leaves out the speakers' names, so it is known only if the space is cached.
        speakers = self._indexes.speakers(tenant, request.space, state.with_past)
        if speakers is not None and (model := self._settings.embedder):
            state.prefetch = self._prefetch_pool.submit(self._prefetch_vector, state, model, speakers)
        return state

    def recall(self, state: RecallState, spaces: Mapping[str, Version]) -> Hits:
        """Searches each space, at its given version or a later one, and returns the best hits. It blocks."""
        rankings = [demote_outdated(self.rank(state, text, spaces)) for text in self._questions(state)]
        # The questions' matches are interleaved: the best of each, then the second best of each, and so on.
        interleaved = filter(None, chain.from_iterable(zip_longest(*rankings)))
        min_score = -math.inf if state.request.min_score is None else state.request.min_score
        matches = deduplicate((m for m in interleaved if m.score >= min_score), state.request.limit)
        state.similarities = {match.node.id: match.candidate.similarity for match in matches}
        return Hits(items=[match.to_hit() for match in matches], notices=list(state.notices))

    def _questions(self, state: RecallState) -> list[str]:
        """Returns the distinct texts to search for: the query's questions, and any rewordings of it."""
        questions = list(state.questions)
        if state.request.rewrite:
            try:
                questions += rewordings(self._runtime.models.llm(), state.request.query)
            except TreememError as error:
                state.note_missing("rewriting", str(error))
        return list(dict.fromkeys(filter(None, questions)))

    def rank(self, state: RecallState, question: str, spaces: Mapping[str, Version]) -> list[Match]:
        """Returns one question's matches from all the spaces, best first, reranked if that is wanted."""
        will_rerank = bool(self._settings.reranker) and state.request.rerank is not False
        limit = max(state.request.limit + _EXTRA_CANDIDATES, RERANKED_MATCHES if will_rerank else 0)
        matches = []
        for space, version in spaces.items():
            database = self._runtime.on(version.database).database.for_tenant(state.tenant)
            if candidates := self._search_index(state, question, space, version, limit):
                matches += self._load_matches(state, database, space, candidates, with_questions=will_rerank)
            if self._settings.other_database_urls:
                with database.read() as connection:  # A space that was moved away meanwhile would seem empty.
                    checkpoints.of_key(connection, stream_key(state.tenant, space))
        matches = best_first(matches)
        if will_rerank and len(matches) > 1:
            try:
                reranker = self._runtime.models.reranker(_RERANKER_TIMEOUT_SECONDS)
                if reranker.supports(question):
                    return rerank(reranker, question, matches)
                state.note_missing("the reranker", "it reads only English")
            except TreememError as error:
                state.note_missing("the reranker", str(error))
        return matches

    def _search_index(
        self, state: RecallState, question: str, space: str, version: Version, limit: int
    ) -> list[Candidate]:
        """Brings a space's index up to date, and returns its best candidates for a question."""
        request, configured_model = state.request, self._settings.embedder
        database = self._runtime.on(version.database).database
        with self._indexes.use(database, state.tenant, space, state.with_past) as cached:
            with cached.lock:
                cached.catch_up(version)
                if cached.is_empty:
                    passes_filters(cached.index, request)  # a wrong filter is an error in an empty space too
                    return []
                query = state.parse(question, frozenset(cached.index.speakers))
                search = SpaceSearch(cached, state, query, limit)
                models = cached.usable_models(configured_model, version) if configured_model else []
            # Embedding may be slow, so other searches of this space may take the lock meanwhile.
            embedded = self._query_vector(state, models, query.subject)
            with cached.lock:
                candidates = [] if cached.is_empty else search.candidates(embedded)
                if embedded and cached.has_wrong_size_vectors:
                    state.note_missing("some vectors", "the model has changed its size; give it a new name")
                return candidates

    def _load_matches(
        self,
        state: RecallState,
        database: Database,
        space_name: str,
        candidates: list[Candidate],
        with_questions: bool,
    ) -> list[Match]:
        """Reads the candidates' nodes from the store, and adds each node's weight to its score.

        A node that has been forgotten or erased since the index was loaded is dropped here.
        """
        request = state.request
        node_ids = {id for candidate in candidates for id in (candidate.id, candidate.twin_id) if id}
        node_ids |= {candidate.gist_id for candidate in candidates if candidate.gist_id}
        if with_questions:
            node_ids |= {candidate.question_id for candidate in candidates if candidate.question_id}
        is_visible = {
            "active": True,
            "superseded": bool(request.valid_at),
            "archived": request.include_archived,
            "quarantined": request.include_quarantined,
        }
        with database.read() as connection:
            space = SpaceReader(connection, state.tenant, space_name)
            nodes = {node.id: node for node in space.nodes(node_ids) if is_visible.get(node.status)}
            if state.prefer_facts:  # in a prompt, an overview or an episode would repeat its sources
                nodes = {
                    id: node for id, node in nodes.items() if not (node.overview or is_episode_or_page(node))
                }
            if request.valid_at:  # a search of the past may have matched earlier versions
                for node_id, version in ((candidate.id, candidate.version) for candidate in candidates):
                    if node_id in nodes and nodes[node_id].version != version:
                        nodes |= {old.id: old for old in space.history(node_id) if old.version == version}
            if state.own_task:
                space.with_weights([], [state.own_task])
            texts = readable_texts(connection, space.id, nodes.values())
        policy = self._runtime.policies.current(state.tenant, space_name)
        tree = replace(space.tree, nodes=space.tree.nodes | nodes, policy=policy)
        view = StepView(tree, request.agent, state.own_task)
        matches = []
        for candidate in candidates:
            if node := nodes.get(candidate.id):
                if _awaits_quarantine(node, candidate, texts[node.id]):
                    if not request.include_quarantined:
                        continue
                    node = replace(node, status="quarantined")
                twin = nodes.get(candidate.twin_id or "")
                weight = max(view.weight(node), view.weight(twin) if twin else 0)
                candidate.why["weight"] = WEIGHT_FACTOR * weight
                gist = nodes.get(candidate.gist_id or "")
                if gist and has_retraction(texts[node.id][:PASSAGE_BYTES]):
                    gist = None
                shown = twin if twin and state.prefer_facts else gist or node
                question_text = texts.get(candidate.question_id or "", "")
                matches.append(Match(view, shown, candidate, texts[shown.id], question_text))
        return matches

    def _prefetch_vector(self, state: RecallState, model: str, speakers: frozenset[str]) -> None:
        if question := state.questions[0]:
            text = state.parse(question, speakers).subject
            state.vectors[model, text] = self._embed(model, text)

    def _query_vector(self, state: RecallState, models: list[str], text: str) -> QueryVector | None:
        """Embeds a text with the first of the models that works. If none does, adds a notice."""
        cause = "the server has no embedding model"
        for model in models:
            # A prefetch that has not started is cancelled, since embedding here is no slower.
            if model == self._settings.embedder and state.prefetch and not state.prefetch.cancel():
                state.prefetch.result()
            if (model, text) not in state.vectors:
                state.vectors[model, text] = self._embed(model, text)
            outcome = state.vectors[model, text]
            if isinstance(outcome, QueryVector):
                return outcome
            cause = outcome
        state.note_missing("meaning, by words alone", cause)
        return None

    def _embed(self, model: str, text: str) -> QueryVector | str:
        """Returns a query's vector, or the reason why there is none."""
        try:
            embedder = self._runtime.models.embedder(
                model, threads=_EMBEDDER_THREADS, timeout=_EMBEDDER_TIMEOUT_SECONDS
            )
            if not embedder.supports(text):
                return (
                    f"{model} reads only English; the default model, with TREEMEM_EMBEDDER unset, reads more"
                )
            return QueryVector(embedder, embedder.embed([text], queries=True)[0])
        except Exception as error:
            log.warning("recall goes by words alone", extra={"error": logs.describe(error)})
            return logs.describe(error)


def _awaits_quarantine(node: NodeState, candidate: Candidate, text: str) -> bool:
    """Returns whether a node is an order that no writer flagged. It is read only if the index is behind."""
    if node.version != candidate.version:
        return awaits_quarantine(node, text)
    return candidate.is_quarantined and node.status == "active" and not node.screening
