"""Writing records to standard output, a folder, an archive or a callable."""
