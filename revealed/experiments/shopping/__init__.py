"""Experiments on the shopping task."""
