"""Defines the requests and replies that write and read a task's plan."""
