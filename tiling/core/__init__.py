"""What every other layer shares: dtypes, shapes, integer arithmetic, findings, errors and limits."""
