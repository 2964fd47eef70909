"""The paper's discretized-reward search, by an exact shortcut (docs/shopping.md, "The search")."""
