"""The job queues, which wake workers: Celery's for a fleet, and one in memory for embedded mode."""
