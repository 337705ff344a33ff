"""The SQL export. `select.py` puts the query together."""
