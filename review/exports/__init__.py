"""Writing a list out, as it stands or as a frozen release."""
