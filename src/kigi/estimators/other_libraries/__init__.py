"""For those who come from LightGBM or XGBoost: their names, and errors that give kigi's."""
