"""Defines the requests and replies of the review, which lists what upkeep found doubtful."""
