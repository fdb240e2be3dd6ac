"""Seals records and attachments with a key for each tenant, under a master key."""
