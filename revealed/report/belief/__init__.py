"""Figures and reports of the belief task."""
