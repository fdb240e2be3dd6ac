"""For each public surface: a description of it as JSON, and a list of the breaks between two descriptions."""
