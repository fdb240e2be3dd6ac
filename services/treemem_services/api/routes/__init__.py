"""The API's routes, with a file for each family."""
