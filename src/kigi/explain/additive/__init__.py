"""An additive model in words and in charts."""
