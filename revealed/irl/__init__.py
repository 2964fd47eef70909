"""Estimators: a log goes in, a fit comes out."""
