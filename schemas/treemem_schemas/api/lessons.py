"""Defines the requests and replies that read what earlier tasks have taught."""
