"""What each type of event changes in a tree."""
