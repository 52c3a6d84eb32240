"""The pages that belong to the site and not to one list."""
