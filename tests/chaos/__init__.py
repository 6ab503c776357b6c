"""Chaos tests of real nodes in network namespaces: python3 -m tests.chaos -h."""
