"""Reads and writes Postgres, and knows nothing of text. The SQL is in `sql/` and `migrations/`."""
