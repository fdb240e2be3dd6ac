"""Keeps the log in Kafka. No other package imports kafka-python."""
