"""Several nodes on one database, made to do the same thing at the same moment."""
