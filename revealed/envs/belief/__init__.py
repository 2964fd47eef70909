"""The partially observed belief tasks."""
