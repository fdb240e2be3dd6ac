"""Reads a document in Markdown, plain text, HTML or PDF, and stores its passages in a space.

A reader for each format turns the file into `blocks`: headings and paragraphs. `passages` cuts those into
passages under their headings. `document` chooses the reader and makes the events, and `sending` appends them.
"""
