"""Reads tables as people save them. Both tables of results and tables of instances come through here."""
