"""The inspector: a web page, in `static/`, for looking through a space and its past.

Besides the public routes, the page calls `api/routes/outline.py` and `api/routes/lag.py`.
"""
