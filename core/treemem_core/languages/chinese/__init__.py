"""The dates and the extraction rules of Chinese."""
