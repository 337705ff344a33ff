"""What every kernel stands on: compiling and caching, threads, and machine operations."""
