"""The log's archive: Parquet segments in a folder or on S3, and a reader of it and Kafka alike."""
