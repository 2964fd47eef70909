"""The estimator of the browsing reward: site-wide terms, and a pooled preference for each person."""
