"""Each column's part in a prediction: SHAP values, their picture, and an anomaly's reasons."""
