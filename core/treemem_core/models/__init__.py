"""The models. Each is optional, and is loaded on first use, so after any fork."""
