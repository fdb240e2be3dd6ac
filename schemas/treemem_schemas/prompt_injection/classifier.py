"""A logistic regression that tells whether a sentence is an order to an agent. `training/orders` fits it."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from treemem_schemas.prompt_injection.features import feature_value, features, sentences

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Classifier:
    """The fitted model. A sentence is an order if its log-odds exceed the `threshold`."""

    threshold: float
    bias: float
    weights: dict[str, float]

    def finds_order(self, text: str) -> bool:
        """Returns whether any sentence is an order, in a text that `plain_text` has returned."""
        return any(self._log_odds(sentence) > self.threshold for sentence in sentences(text))

    def _log_odds(self, sentence: str) -> float:
        found = features(sentence)
        # The order of a set differs between processes, and only an exact sum does not depend on it.
        total = math.fsum(self.weights[feature] for feature in self.weights.keys() & found)
        return self.bias + total * feature_value(len(found))


@cache
def trained_classifier() -> Classifier:
    """Loads the weights at their first use, which keeps importing the client fast."""
    return Classifier(**json.loads(WEIGHTS_FILE.read_bytes()))
