"""Computes the losses of one conversation, which together train the adapter and the heads."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from reader.conversations import Conversation, Statement
from reader.distractors import Distractors
from reader.encoder import Encoder
from reader.examples import Example
from reader.heads import Heads
from treemem_core.models.reading import KINDS, LINKS, TYPES
from treemem_schemas.categories import CATEGORIES

_SEARCH_SCALE = 25.0
_LINK_SCALE = 12.0
# A statement that bears on no earlier one should find none whose key is closer than this.
_NO_LINK_COSINE = 0.5
_TEACHER_SCALE = 25.0
_EARLIER_VERSION_WEIGHT = 0.5
_ORDER_WEIGHT = 0.2
_LABEL_SMOOTHING = 0.03
_NEVER = -1e4


def losses(
    encoder: Encoder,
    heads: Heads,
    conversation: Conversation,
    examples: list[Example],
    teacher: Mapping[str, Tensor],
    distractors: Distractors,
    noise: float,
) -> dict[str, Tensor]:
    """Returns each loss by name. `teacher` has the vector of each text from a model that was not tuned.

    Any composed examples come last.
    """
    states = encoder([example.text for example in examples], noise)
    vectors = functional.normalize(torch.stack([one[0] for one in states]))
    states = list(heads.standardize(torch.cat(states)).split([len(one) for one in states]))
    means = torch.stack([one.mean(0) for one in states])
    firsts = torch.stack([one[0] for one in states])
    queries = heads.query_vectors(vectors, firsts)
    searched = [example for example in examples if not example.is_composed]
    vectors, queries = vectors[: len(searched)], queries[: len(searched)]
    distractors.update(searched, vectors, queries)
    token_spans = [
        [_token_span(encoder.offsets(example.text), start, stop) for _, start, stop in example.statements]
        for example in examples
    ]
    return {
        "kind": _kind_loss(heads.kind_logits(means, firsts), examples),
        "span": _span_loss(heads, states, examples, token_spans),
        **_statement_losses(heads, conversation, states, examples, token_spans),
        "search": _search_loss(queries @ vectors.T, conversation, searched),
        "teacher": _teacher_loss(queries @ vectors.T, torch.stack([teacher[e.text] for e in searched])),
    }


def _token_span(offsets: list[tuple[int, int]], start: int, stop: int) -> tuple[int, int]:
    """Returns the tokens that overlap a span of characters, or the last token if it was cut off."""
    tokens = [number for number, (first, end) in enumerate(offsets) if first < stop and end > start]
    return (tokens[0], tokens[-1] + 1) if tokens else (len(offsets) - 1, len(offsets))


def _kind_loss(logits: Tensor, examples: list[Example]) -> Tensor:
    """Scores the kind of each turn. Probes are many and easy, so they count for little."""
    rows = [row for row, example in enumerate(examples) if example.kind]
    kinds = [KINDS.index("request" if e.turn is None else str(e.kind)) for e in examples if e.kind]
    weights = torch.tensor([1.0 if e.is_whole_turn or e.is_composed else 0.3 for e in examples if e.kind])
    each = functional.cross_entropy(
        logits[rows], torch.tensor(kinds), label_smoothing=_LABEL_SMOOTHING, reduction="none"
    )
    return (each * weights).sum() / weights.sum()


def _span_loss(
    heads: Heads, states: list[Tensor], examples: list[Example], token_spans: list[list[tuple[int, int]]]
) -> Tensor:
    """Scores whether each token is inside a statement, is its first, or is its last."""
    rows = [row for row, example in enumerate(examples) if example.kind and example.turn is not None]
    targets = []
    for row in rows:
        target = torch.zeros(len(states[row]), 3)
        for start, stop in token_spans[row]:
            target[start:stop, 0] = target[start, 1] = target[stop - 1, 2] = 1
        targets.append(target)
    logits = heads.tokens(torch.cat([states[row] for row in rows]))
    return 3 * functional.binary_cross_entropy_with_logits(logits, torch.cat(targets))


def _statement_losses(
    heads: Heads,
    conversation: Conversation,
    states: list[Tensor],
    examples: list[Example],
    token_spans: list[list[tuple[int, int]]],
) -> dict[str, Tensor]:
    """Scores each statement's labels, and whether its query finds the key of the statement that it bears on.

    A turn that states nothing takes part as a whole, as a distractor and as a text that bears on nothing.
    """
    spans: list[tuple[int, Statement | None, Tensor]] = []
    for row, example in enumerate(examples):
        for (statement, _, _), (start, stop) in zip(example.statements, token_spans[row], strict=True):
            spans.append((row, statement, states[row][start:stop].mean(0)))
        is_request = example.is_composed and example.target
        if is_request or (example.is_whole_turn and example.kind and not example.statements):
            spans.append((row, None, states[row][1:-1].mean(0)))
    turn_means = torch.stack([states[row].mean(0) for row, _, _ in spans])
    outputs = heads.statements(torch.stack([mean for _, _, mean in spans]), turn_means)

    rows = [number for number, (_, statement, _) in enumerate(spans) if statement]
    labelled = [statement for _, statement, _ in spans if statement]
    # A restated statement has lost the words that showed it to be a change.
    shows_link = [n for n in rows if examples[spans[n][0]].is_whole_turn]
    links = [LINKS.index(statement.link or "new") for n in shows_link if (statement := spans[n][1])]
    importance = torch.tensor([statement.importance for statement in labelled])

    def classified(logits: Tensor, classes: list[int]) -> Tensor:
        return functional.cross_entropy(logits, torch.tensor(classes), label_smoothing=_LABEL_SMOOTHING)

    cosines = outputs.queries @ outputs.keys.T
    return {
        "type": classified(outputs.types[rows], [TYPES.index(one.type) for one in labelled]),
        "category": classified(outputs.categories[rows], [CATEGORIES.index(s.category) for s in labelled]),
        "importance": 20 * functional.mse_loss(outputs.importance[rows].sigmoid(), importance),
        "is_change": classified(outputs.links[shows_link], links),
        "link": _link_loss(cosines, conversation, [(examples[row], one) for row, one, _ in spans]),
    }


def _link_loss(
    cosines: Tensor, conversation: Conversation, spans: list[tuple[Example, Statement | None]]
) -> Tensor:
    """Has each span choose its target among the other turns, or choose none.

    Later turns are candidates too, unless they are versions of the same thing, which gives more negatives.
    """
    turns = torch.tensor([example.turn for example, _ in spans])
    ids = [statement.id if statement else None for _, statement in spans]
    families = _families(conversation)
    allowed, wanted, weights = turns[:, None] != turns, torch.zeros(len(spans), len(spans) + 1).bool(), []
    for row, (example, statement) in enumerate(spans):
        target = statement.target if statement else example.target.id if example.target else None
        family = families.get(statement.id if statement else target or "")
        allowed[row] &= torch.tensor([id is None or families[id] != family for id in ids])
        wanted[row] = torch.tensor([*(target is not None and id == target for id in ids), target is None])
        weights.append(1.0 if target else 0.3 if statement else 0.1)
    logits = _LINK_SCALE * functional.pad(cosines, (0, 1), value=_NO_LINK_COSINE)
    logits = logits.masked_fill(~(functional.pad(allowed, (0, 1), value=True) | wanted), _NEVER)
    each = logits.logsumexp(1) - logits.masked_fill(~wanted, _NEVER).logsumexp(1)
    return (each * torch.tensor(weights)).sum() / sum(weights)


def _families(conversation: Conversation) -> dict[str, str]:
    """Maps each statement's id to that of the first statement in its chain of links."""
    families: dict[str, str] = {}
    for statement in conversation.statements.values():
        families[statement.id] = families[statement.target] if statement.target else statement.id
    return families


def _search_loss(cosines: Tensor, conversation: Conversation, examples: list[Example]) -> Tensor:
    """Has each probe find the statement that it needs, and with less weight its earlier versions."""
    families = _families(conversation)
    documents = [row for row, example in enumerate(examples) if example.turn is not None]
    held = [{statement.id for statement, _, _ in examples[row].statements} for row in documents]
    total, total_weight = cosines.new_zeros(()), 1e-9
    for row, example in enumerate(examples):
        if not example.target:
            continue
        family = families[example.target.id]
        logits = _SEARCH_SCALE * cosines[row, documents]
        is_unrelated = [
            all(families[id] != family for id in ids) and document != row
            for document, ids in zip(documents, held, strict=True)
        ]
        rest = logits[torch.tensor(is_unrelated)].logsumexp(0)
        earlier = {version.id for version in conversation.earlier_versions(example.target)}
        weights = torch.tensor(
            [
                1.0 if example.target.id in ids else _EARLIER_VERSION_WEIGHT * bool(earlier & ids)
                for ids in held
            ]
        )
        total = total + (weights * functional.softplus(rest - logits)).sum()
        total_weight += float(weights.sum())
        # The current version should also come before the earlier ones.
        gaps = logits[weights == _EARLIER_VERSION_WEIGHT] - logits[weights == 1].max()
        total = total + _ORDER_WEIGHT * functional.softplus(gaps).sum()
    return total / total_weight


def _teacher_loss(cosines: Tensor, teacher_vectors: Tensor) -> Tensor:
    """Has each text rank the others as the teacher does, so that the model still serves for any search."""
    itself = torch.eye(len(cosines), dtype=torch.bool)
    wanted = (_TEACHER_SCALE * teacher_vectors @ teacher_vectors.T).masked_fill(itself, _NEVER).softmax(1)
    given = (_SEARCH_SCALE * cosines).masked_fill(itself, _NEVER).log_softmax(1)
    return functional.kl_div(given, wanted, reduction="batchmean")
