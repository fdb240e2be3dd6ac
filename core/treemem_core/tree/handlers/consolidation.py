"""Handles the results of consolidation."""
