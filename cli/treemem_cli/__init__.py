"""Implements the `treemem` command.

`options` declares each subcommand with its flags, and names the function that runs it. Such a function
takes the parsed arguments, and returns the exit status or None for success.
"""
