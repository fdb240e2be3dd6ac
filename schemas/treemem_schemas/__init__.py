"""The types that every part shares: events, requests, results, errors and limits."""
