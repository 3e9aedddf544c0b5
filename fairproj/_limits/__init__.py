"""The limits' solve, in numpy and scipy: from held-out outputs to a rule and a report."""
