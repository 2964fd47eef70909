"""The event log types; reading and writing them."""
