"""The dates and the extraction rules of English."""
