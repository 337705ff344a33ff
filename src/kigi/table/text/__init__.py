"""Values in text, which files and tables in memory share: its cleaning, and its numbers."""
