"""Repository and AsyncRepository: the Python interface to the SQL functions."""
