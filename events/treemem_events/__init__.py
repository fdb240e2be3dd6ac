"""The log: how events are encoded, written to Kafka and read back."""
