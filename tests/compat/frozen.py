"""Hashes the source files that may never change once they are released."""

from hashlib import sha256

PATTERNS = ("schemas/json/*.v*.json", "core/**/migrations/*.sql")


def hash_frozen_files(repository):
    """Returns the SHA-256 of each event schema and each migration, by the file's name."""
    files = [file for pattern in PATTERNS for file in sorted(repository.glob(pattern))]
    return {file.name: sha256(file.read_bytes()).hexdigest() for file in files}
