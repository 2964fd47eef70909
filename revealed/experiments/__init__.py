"""Recovery against ground truth, identity, consistency and studies."""
