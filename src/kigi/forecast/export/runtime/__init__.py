"""The text of an exported forecaster, beside that of `kernels/smoothing`. kigi never runs it.

All but `primitives`, which has a twin in `templates/`, is also translated to JavaScript.
"""
