"""Problems from the user's own files."""
