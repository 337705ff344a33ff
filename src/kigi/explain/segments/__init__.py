"""A single tree's leaves as a table of segments, best first."""
