"""Exact changes to a model's graph, made as it loads."""
