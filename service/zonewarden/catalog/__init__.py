"""Facts about Google Cloud, as data files with source and date."""
