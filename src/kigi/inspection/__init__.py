"""What needs both an estimator and data: its trace, its report and its held-out score."""
