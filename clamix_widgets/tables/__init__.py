"""From users' tables and files to variables, labels and weights."""
