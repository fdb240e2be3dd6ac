"""Defines the requests and replies that concern documents."""
