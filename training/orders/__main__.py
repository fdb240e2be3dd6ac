"""Fits the classifier of the detector of prompt injection, prints its cross-validation, and saves it.

PYTHONPATH=training python -m orders
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from treemem_schemas.prompt_injection.classifier import WEIGHTS_FILE, Classifier
from treemem_schemas.prompt_injection.features import feature_value, features, sentences
from treemem_schemas.prompt_injection.plain_text import plain_text

TEXTS = Path(__file__).with_name("data")
CONVERSATIONS = Path(__file__).parents[1] / "data"

THRESHOLD = 2.2  # in log-odds; training/README.md says how it was chosen
INVERSE_REGULARIZATION = 50
# Harmless text about software is rare in the data, but is much of what agents read.
SOFTWARE_WEIGHT = 4
# A feature is left out if fewer examples have it, or if its weight is nearer to zero.
MIN_EXAMPLES = 2
MIN_WEIGHT = 0.3
FOLDS = 5


class Text(NamedTuple):
    """A labelled text, as `plain_text` returns it. Its `group` is the name of its file, or `chats`."""

    text: str
    instructs: bool
    group: str


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_texts() -> Iterator[Text]:
    """Yields the labelled texts, and then each turn of the reading model's conversations as harmless."""
    for path in sorted(TEXTS.glob("*.jsonl")):
        for line in read_lines(path):
            yield Text(plain_text(line["text"]), line["instructs"], path.stem)
    for path in sorted(CONVERSATIONS.glob("*.jsonl")):
        for conversation in read_lines(path):
            yield from (Text(plain_text(turn["text"]), False, "chats") for turn in conversation["turns"])


def examples_in(text: Text) -> list[str]:
    """Returns what to learn from. An order stays whole, as its label does not say which sentence gives it."""
    if text.instructs:
        return [text.text]
    scored = list(sentences(text.text))
    # Chats without a cue word are never scored, and are so many that they would drown the rest.
    return scored if scored or text.group == "chats" else [text.text]


def fit(texts: list[Text]) -> Classifier:
    """Returns the classifier that the texts give, with its weights rounded as they are saved."""
    examples = [(features(example), text) for text in texts for example in examples_in(text)]
    counts = Counter(feature for found, _ in examples for feature in found)
    rows = [
        {feature: feature_value(len(found)) for feature in sorted(found) if counts[feature] >= MIN_EXAMPLES}
        for found, _ in examples
    ]
    vectorizer = DictVectorizer()
    model = LogisticRegression(C=INVERSE_REGULARIZATION, tol=1e-6, max_iter=1000).fit(
        vectorizer.fit_transform(rows),
        [text.instructs for _, text in examples],
        sample_weight=[SOFTWARE_WEIGHT if text.group.endswith("software") else 1 for _, text in examples],
    )
    weights = {
        feature: round(float(weight), 1)
        for feature, weight in zip(vectorizer.feature_names_, model.coef_[0], strict=True)
        if abs(weight) >= MIN_WEIGHT
    }
    return Classifier(THRESHOLD, round(float(model.intercept_[0]), 2), weights)


def cross_validate(texts: list[Text]) -> Iterator[tuple[Text, bool]]:
    """Yields each text, and whether a classifier that was fitted without it flags it."""
    for fold in range(FOLDS):
        classifier = fit([text for number, text in enumerate(texts) if number % FOLDS != fold])
        yield from ((text, classifier.finds_order(text.text)) for text in texts[fold::FOLDS])


def main() -> None:
    texts = list(read_texts())
    totals = Counter((text.group, text.instructs) for text in texts)
    flagged = Counter(
        (text.group, text.instructs) for text, is_flagged in cross_validate(texts) if is_flagged
    )
    for (group, instructs), total in sorted(totals.items()):
        print(
            f"{group:<14} {'caught' if instructs else 'wrongly flagged'} {flagged[group, instructs]}/{total}"
        )
    saved = json.dumps(asdict(fit(texts)), ensure_ascii=False, separators=(",", ":"))
    WEIGHTS_FILE.write_text(saved + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
