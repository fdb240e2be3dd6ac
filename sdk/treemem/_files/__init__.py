"""Reads the files that can be imported, and writes their content to a space.

Each stage is a stream. `decoding` turns bytes into text. `json_records` and `csv_records` turn text into
records. `facts`, `chats` and `history` turn those into events. `plan` chooses the readers and checks the
whole file, and `sending` then reads it again and appends the events.
"""
