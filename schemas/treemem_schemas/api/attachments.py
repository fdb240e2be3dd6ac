"""Defines the requests and replies that read the images that messages carried."""
