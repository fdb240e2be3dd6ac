"""What is derived from text: search terms and vectors."""
