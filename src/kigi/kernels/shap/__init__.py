"""SHAP values of trees."""
