"""Internal: layers, losses and the model contract, in plain torch."""
