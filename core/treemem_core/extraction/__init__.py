"""Derives memories from what a space holds. This code only reads: a worker appends its results as events.

There are three entry points:

- `facts.extract_facts` has an `Extractor` (`by_rules` or `by_llm`) find the facts in new turns, and then
  `reconciling` compares each one with the memories that the space already has.
- `progress.extract_progress` keeps each task's summary up to date (`tracking`, `steps`), and turns a finished
  task into experience (`reflection`).
- `upkeep.upkeep_events` archives, purges, summarises and merges old nodes (`compaction`).

All of them read the space through `reader.Reader`.
"""
