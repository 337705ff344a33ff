"""Finding thousands of tokens in text at once, and learning a weight for each."""
