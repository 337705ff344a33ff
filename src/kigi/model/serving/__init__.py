"""Prediction: `predict` is the way in, and `predictor` chooses among the engines."""
