"""The Celery workers, and the dispatcher that nudges them."""
