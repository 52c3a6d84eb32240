"""What the review screen offers for one code: candidates, search results and codes of the same name."""
