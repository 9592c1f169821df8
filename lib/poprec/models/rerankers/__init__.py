"""Methods that change the lists of another model."""
