"""Each task's rules, and its Gymnasium environments."""
