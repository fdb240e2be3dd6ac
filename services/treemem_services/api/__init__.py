"""The HTTP API. A request passes through `auth`, then reaches a function in `routes` with its `context`."""
