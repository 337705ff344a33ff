"""The manual's earlier name for `kigi.read_table`."""

from kigi.io import read_table as read_table
