"""Handles the events that store documents."""
