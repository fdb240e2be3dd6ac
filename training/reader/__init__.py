"""Trains the reader's weights from the labelled conversations. `training/README.md` says how to run it."""
