"""The tenants of the servers that have keys."""

ALICE, BOB, OPERATOR = "alice-secret-key", "bob-secret-key", "operator-secret-key"
QUOTA = 6
"""Sessions a key, in the cluster."""
