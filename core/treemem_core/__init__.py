"""The tree, its store, and the loop that folds the log into both."""
