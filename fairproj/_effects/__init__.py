"""What goes with the target, in X's own terms: paths through the code, maps, bands and masks."""
