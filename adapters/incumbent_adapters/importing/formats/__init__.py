"""Files of results, and tables as people save them."""
