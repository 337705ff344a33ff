"""A single tree as a spreadsheet formula."""
