"""A project's own concepts: defining, importing, finding and exporting them."""
