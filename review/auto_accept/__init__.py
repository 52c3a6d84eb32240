"""Auto-accept: approving the surest codes, having people check a sample, and releasing the batch to the ETL."""
