"""Implements `hooks`, which gives Claude Code a memory.

Claude Code waits for a hook, and importing the client takes a second. So a hook (`handler`) only saves its
event in an `outbox` on disk, with the standard library alone. A background `sender` then has `capture` store
the events in order. Only a session's start reads from treemem, to write its `briefing`.
"""
