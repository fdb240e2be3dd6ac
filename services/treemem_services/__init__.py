"""The HTTP API (`api`), and what it calls on: recall, replays of the past, undo, import and export."""
