"""The tasks: one short description of each, and the verbs that they all share."""
