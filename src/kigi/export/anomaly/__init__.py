"""An anomaly detector in exports."""
