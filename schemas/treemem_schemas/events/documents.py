"""Declares the events that store documents."""
