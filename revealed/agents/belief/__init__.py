"""Synthetic agents with known beliefs."""
