"""Many validations from one plan (docs/studies.md)."""
