"""What is derived from text: terms, passages, dates and vectors, and the models that help with that."""
