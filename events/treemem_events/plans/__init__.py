"""Turns plans into events, for the SDK and the API alike: those given to `plan`, and those in messages.

The writer reads an agent's messages, because the fold reads no text and `resume` must not wait for a worker.
"""

from treemem_events.plans.given import Plan, plan_event
from treemem_events.plans.notes import is_progress_note, with_progress_notes

__all__ = ["Plan", "is_progress_note", "plan_event", "with_progress_notes"]
