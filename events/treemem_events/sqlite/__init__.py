"""Keeps the log in a SQLite file. This is the *embedded* log, for one machine without Kafka."""
