"""Training with Stable-Baselines3, for every task. These modules need the extra ``deep``, and take seconds to load."""
