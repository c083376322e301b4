"""Opening a dump, in each form that it comes in."""
