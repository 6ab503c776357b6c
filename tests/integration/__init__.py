"""Tests that run real actors and processes."""
