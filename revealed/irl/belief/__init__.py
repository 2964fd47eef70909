"""Estimators of what agents believe."""
