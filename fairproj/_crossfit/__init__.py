"""Cross-fitting a user's scikit-learn model, and models of the attributes. No torch."""
