"""The patterns that find dates and statements in English."""
