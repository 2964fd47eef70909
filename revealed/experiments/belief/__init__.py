"""Experiments on the belief tasks."""
