"""Finds and scores a space's passages, in an index that is kept in memory and follows the store."""
