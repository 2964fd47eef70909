"""Choice rules, planners, populations and cohorts."""
