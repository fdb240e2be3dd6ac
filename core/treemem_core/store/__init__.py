"""Postgres. All SQL lives here: queries by name in `sql/`, tables in `migrations/`."""
