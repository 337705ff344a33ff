"""Linear models: the algebra of a ridge fit, and exponential smoothing."""
