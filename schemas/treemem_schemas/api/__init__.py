"""Defines the HTTP API's models: one file for each family of routes, with its requests and its replies."""
