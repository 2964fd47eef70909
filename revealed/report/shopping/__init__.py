"""Figures and reports of the shopping task."""
