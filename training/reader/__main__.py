"""Trains the reading model and the link model, and writes their weights into the package."""

from argparse import ArgumentParser
from pathlib import Path

import orjson
from safetensors.torch import save_file

from reader import links, network
from reader.baselines import baselines
from reader.common_words import common_words
from reader.conversations import load_conversations
from reader.request_terms import request_terms
from treemem_core.extraction import forget_requests, link_model
from treemem_core.languages.common_words import STEMS_FILE
from treemem_core.models import reading_model
from treemem_core.models.reading import BASE_MODEL


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--links-only", action="store_true", help="keep the adapter and the heads")
    arguments = parser.parse_args()

    conversations = load_conversations()
    if not arguments.links_only:
        encoder, heads = network.train(
            [one for one in conversations if not one.is_held_out], network.Recipe()
        )
        tensors = encoder.adapter_tensors() | heads.tensors()
        save_file(
            {name: one.half().contiguous() for name, one in tensors.items()}, reading_model.WEIGHTS_FILE
        )

    model = reading_model.ReadingModel(BASE_MODEL, threads=0)
    held_out = [one for one in conversations if one.is_held_out]
    _write_json(reading_model.BASELINES_FILE, baselines(held_out, model))
    by_conversation = [links.choices_of(one, model) for one in held_out]
    links.report(by_conversation)
    weights = links.train([choice for choices in by_conversation for choice in choices]).state_dict()
    rounded = {name: tensor.double().round(decimals=4).tolist() for name, tensor in weights.items()}
    _write_json(link_model.WEIGHTS_FILE, rounded)
    _write_json(forget_requests.REQUEST_TERMS_FILE, request_terms(conversations))
    _write_json(STEMS_FILE, common_words(conversations))


def _write_json(file: Path, value: object) -> None:
    file.write_bytes(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main()
