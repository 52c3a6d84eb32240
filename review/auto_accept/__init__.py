"""Accept, check, settle: the machine's decisions, and how they earn their way to the ETL."""
