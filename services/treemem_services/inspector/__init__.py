"""The inspector: a web page, in `static/`, for looking through a space and its past.

Besides the public routes, the page calls those in `api/routes/`: `outline`, `lag`, `rights` and `approval`.
"""
