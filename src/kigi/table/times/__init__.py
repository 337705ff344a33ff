"""A module that pickled forecasters name."""
