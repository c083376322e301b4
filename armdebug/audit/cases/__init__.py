"""The cases, a module for each family of operators. Importing one registers its cases."""
