"""Long work that the worker does on request: launches, rollbacks, resets, retention and verification."""
