"""The one loop from the log through the tree to the store. Rebuild and replay use it too."""
