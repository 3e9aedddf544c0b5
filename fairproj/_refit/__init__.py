"""One plain model of the user's kind that keeps the limits by itself. No torch.

A solve takes a price off a model's output. Here that price is taken off the *target*, and the model
is fitted again, so its form is kept. A search finds the prices at which it is within the limits.
"""
