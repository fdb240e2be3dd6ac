"""Defines the types that every package shares: events, requests, replies, errors and limits."""
