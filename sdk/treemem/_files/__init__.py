"""Reads the files that can be imported, and writes their content to a space.

Each stage is a stream. `decoding` turns bytes into text. `json_records` and `csv_records` turn text into
records. `facts`, `chats` and `history` turn those into events. The package `readers` has a module for the
files of each other tool. `reading` chooses a file's reader, `archives` opens a zip archive, and `plan` checks
all of it. `sending` then reads it again and appends the events, and `retiring` takes back what is outdated.

The package `documents` reads Markdown, text, HTML and PDF, which become passages and not records.
`detection` decides which of the two a file holds.
"""
