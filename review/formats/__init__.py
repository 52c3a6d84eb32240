"""One module for each file format. `review.exports.catalogue` lists those that can be written."""
