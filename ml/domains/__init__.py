"""What is particular to one kind of code, with one module for each kind. `ml.plugins` has the protocol."""
