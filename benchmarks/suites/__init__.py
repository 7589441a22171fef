"""One module a suite: its docstring is its method, and its ``PARTS`` yield its rows."""
