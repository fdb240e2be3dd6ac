"""Writes memories as text for an LLM's prompt, within a budget of tokens.

The text is in English or in Chinese. Every fixed phrase is a pair of the two, and an argument called
`language` is an index into such a pair: 0 for English and 1 for Chinese.
"""
