"""Values that every other layer shares: dtypes, shapes, splits, struct layouts, findings and plans."""
