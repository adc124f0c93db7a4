"""Taking results out of a store, and the archives that bring them back."""
