"""The HTTP API, and the recall and recovery services behind it."""
