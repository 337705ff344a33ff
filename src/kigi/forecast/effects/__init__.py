"""What known columns, holidays and the calendar do to a series."""
