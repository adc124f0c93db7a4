"""The server's process, its RPCs and its pages. They only translate, and check permissions."""
