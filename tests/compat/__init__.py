"""Checks today's code against what each release stored and promised. docs/upgrading.md has the promises."""
