"""Models of what is usual, which find the rows that are not."""
