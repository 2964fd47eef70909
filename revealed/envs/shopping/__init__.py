"""The page-type shopping task."""
