"""X, y, attributes, weights, groups and folds: checked and encoded once, with no torch."""
