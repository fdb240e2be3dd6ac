"""Runs the jobs, in Celery workers or on threads, and the dispatcher that queues them."""
