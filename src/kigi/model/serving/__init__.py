"""Prediction: `predict` is the way in, and `engine` chooses among the layouts of the trees."""
