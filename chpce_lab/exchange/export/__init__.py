"""`chpce export`: writing a store's results for other programs."""
