"""The auditor's page, and the verification that the worker runs for it."""
