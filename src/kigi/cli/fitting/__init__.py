"""What `kigi fit` chooses and says: columns, validation, and the summary of the fit."""
