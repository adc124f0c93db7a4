"""The experiment file, and the instances and versions that it describes."""
