"""The jobs that workers run."""
