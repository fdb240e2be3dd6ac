"""Draws lessons from finished tasks, and decides which of them fit a later one.

`reflection.reflect` is the entry point. It uses these modules, in this order:

- `actions` reads a task's tool calls (`calls`, `shell`) with their outcomes (`error_lines`), and passes over
  whatever came from untrusted text.
- `runs` condenses them into one run, with its `key_steps` and the `mends` of its errors.
- `goal_lesson` and `tool_lessons` are the kinds of `lesson`. They compare runs with `slots` and `contrast`.
- `book` loads the lessons that a task adds to, and writes their new versions.

Later, `reasons` asks an LLM why a lesson holds. The API uses `situation` and `fit` to offer lessons.
"""
