"""From a user's own table to a model, and from the model to predictions."""
