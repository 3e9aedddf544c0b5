"""The estimators' private bases, which join a method, an input kind and the trainer."""
