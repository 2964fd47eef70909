"""Cohorts, logs and fits in the forms that other libraries take: Minari, imitation and ArviZ."""
