"""Lists the categories into which extraction sorts what it knows about a user."""

from typing import Literal, get_args

# The values are part of the event format, so another one needs a new version of the events that carry them.
Category = Literal[
    "identity", "contact", "home", "work", "study", "project", "money", "family", "partner", "friends",
    "pets", "health", "food", "fitness", "routine", "hobby", "media", "travel", "transport", "things",
    "beliefs", "style",
]  # fmt: skip

CATEGORIES: tuple[Category, ...] = get_args(Category)
