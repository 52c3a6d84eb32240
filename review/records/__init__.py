"""A code with its answer as plain data, which every file format is read into and written from."""
