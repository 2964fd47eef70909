"""Synthetic shoppers with known rewards."""
