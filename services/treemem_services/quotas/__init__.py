"""Keeps one tenant's writes through the API from crowding out the others'."""
