"""Runs the *local stack*: real Kafka, Postgres and Valkey servers on loopback, without Docker.

- `programs` downloads the servers into the cache that `downloads` manages.
- `stack` is the folder that holds one stack's data, ports and passwords.
- `servers` configures each server, and `supervisor` starts them and restarts those that die.
- `processes` records what is running, so that other commands can find and stop it.
"""
