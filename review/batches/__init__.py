"""Taking back a batch of any kind: a bulk action, an assignment, an import, an upload or auto-accepts."""
