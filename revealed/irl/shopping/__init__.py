"""Estimators of what shoppers want."""
