"""Keeps the log's records as Parquet files in a folder or on S3, so that the live log can be trimmed.

The files of a topic are laid out like this:

    <topic>/epochs/001.json                           one file for each epoch
    <topic>/control/001-<end offset>.json             the latest copy of the control topic
    <topic>/epoch-001/partition-0000/segments/...     Parquet files, each with a range of offsets
    <topic>/epoch-001/partition-0000/manifests/...    numbered lists of segments; the highest one counts
    <topic>/blobs/...                                 the bytes of attachments; see `treemem_events.blobs`
"""
