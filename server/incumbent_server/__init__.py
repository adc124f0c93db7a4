"""The Incumbent server. It is started as `python -m incumbent_server FOLDER`, never imported by a client."""
