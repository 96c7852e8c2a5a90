"""The client of the C++ compiler."""
