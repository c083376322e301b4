"""Answers, laid out for terminals, files and pages."""
