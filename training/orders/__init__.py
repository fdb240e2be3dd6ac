"""Trains the classifier of the detector of prompt injection."""
