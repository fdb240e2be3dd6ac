"""Measures how long a PDF takes to become searchable, and the memory that takes, at several lengths.

It uses the servers that `TREEMEM_*` names. Each PDF goes into a new space, which stays. Its text is new in
every run, so no vector is reused. Give `--pid` to measure the servers' memory as well as the client's.
"""

import random
import threading
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from secrets import token_hex
from textwrap import wrap

import psutil

from pdfs import Text, write_pdf
from treemem import Memory

_NOUNS = ["pump", "valve", "filter", "bearing", "seal", "motor", "sensor", "hose", "belt", "cover", "shaft"]
_VERBS = ["Inspect", "Clean", "Replace", "Tighten", "Measure", "Lubricate", "Adjust", "Remove"]
_PARAGRAPHS_PER_PAGE = 6
_SENTENCES_PER_PARAGRAPH = 6
_PAGES_PER_CHAPTER = 10
_LINE_CHARS = 95
_TIMEOUT_SECONDS = 3600
_SAMPLE_SECONDS = 0.2


def manual(page_count: int, last_word: str) -> bytes:
    """Returns a PDF with about 500 words on each page. Only its last page has `last_word`."""
    pages = []
    for number in range(1, page_count + 1):
        lines, y = [Text("Service manual", 810, 9), Text(f"Page {number}", 30, 9)], 740
        if number % _PAGES_PER_CHAPTER == 1:
            lines.append(Text(f"Chapter {number // _PAGES_PER_CHAPTER + 1}", 770, 18))
        paragraphs = [_paragraph() for _ in range(_PARAGRAPHS_PER_PAGE)]
        if number == page_count:
            paragraphs.append(f"The service code is {last_word}.")
        for paragraph in paragraphs:
            for line in wrap(paragraph, _LINE_CHARS):
                lines.append(Text(line, y))
                y -= 14
            y -= 10
        pages.append(lines)
    return write_pdf(pages)


def _paragraph() -> str:
    return " ".join(
        f"{random.choice(_VERBS)} the {random.choice(_NOUNS)} next to the {random.choice(_NOUNS)} after "
        f"every {random.randrange(10, 9000)} hours of normal use."
        for _ in range(_SENTENCES_PER_PARAGRAPH)
    )


def resident_megabytes(processes: list[psutil.Process]) -> float:
    """Returns the memory that these processes hold, leaving out any that has ended."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


@contextmanager
def sampling_memory(server_pids: list[int]) -> Iterator[list[tuple[float, float]]]:
    """Yields a list that fills with samples of the client's and the servers' megabytes."""
    roots, samples, stop = [psutil.Process(pid) for pid in server_pids], [], threading.Event()

    def sample() -> None:
        servers = [process for root in roots for process in (root, *root.children(recursive=True))]
        samples.append((resident_megabytes([psutil.Process()]), resident_megabytes(servers)))

    def keep_sampling() -> None:
        while not stop.wait(_SAMPLE_SECONDS):
            sample()

    sample()
    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield samples
    finally:
        stop.set()
        sampler.join()
        sample()


def seconds_until_searchable(memory: Memory, page_count: int) -> tuple[int, float, float]:
    """Adds a PDF. Returns its passages, and the seconds until words find it and until it has its vectors."""
    word = f"zq{token_hex(4)}"
    pdf = BytesIO(manual(page_count, word))
    start = time.perf_counter()
    receipts = memory.add_document(pdf, "manual.pdf")
    hits = memory.recall(word, timeout=_TIMEOUT_SECONDS, touch=False)
    by_words = time.perf_counter() - start
    if not any(word in hit.text and hit.metadata["page"] == page_count for hit in hits):
        raise SystemExit("recall did not find the last page")
    memory.settle(timeout=_TIMEOUT_SECONDS)
    return len(receipts), by_words, time.perf_counter() - start


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[30, 300])
    parser.add_argument("--pid", type=int, nargs="*", default=[], help="servers; their children count too")
    arguments = parser.parse_args()
    with Memory("bench") as client:
        seconds_until_searchable(client.space(f"bench-{token_hex(4)}"), 1)  # loads the libraries and models
        print("| pages | passages | found by words | with vectors | client's peak | servers' growth |")
        print("|---|---|---|---|---|---|")
        for page_count in arguments.pages:
            with sampling_memory(arguments.pid) as samples:
                memory = client.space(f"bench-{token_hex(4)}")
                passages, by_words, with_vectors = seconds_until_searchable(memory, page_count)
            client_peak, server_peak = map(max, zip(*samples, strict=True))
            growth = f"{server_peak - samples[0][1]:.0f} MB" if arguments.pid else "not measured"
            times = f"{by_words:.1f} s | {with_vectors:.1f} s"
            print(f"| {page_count} | {passages} | {times} | {client_peak:.0f} MB | {growth} |")


if __name__ == "__main__":
    main()
